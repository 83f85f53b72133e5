import { TestBed } from "../../test/bed/bed.ts";
import { usageOf } from "../../test/bed/usage.ts";

export interface Figure {
  what: string;
  measured: string;
  target?: { text: string; isMet: boolean } | undefined;
}

/** Named numbers from one run. */
export type Sample = Record<string, number>;

export async function withBed<T>(work: (bed: TestBed) => Promise<T>): Promise<T> {
  const bed = new TestBed();
  try {
    return await work(bed);
  } finally {
    await bed.stop();
  }
}

export async function secondsFor(work: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await work();
  return (performance.now() - startMs) / 1000;
}

export function percentile(values: number[], share: number): number {
  return values.toSorted((left, right) => left - right)[Math.ceil(values.length * share) - 1] ?? NaN;
}

/**
 * Alternates between the compared programs, so that a slow period of the machine affects all of them. Returns
 * a function that looks up the median of each measurement.
 */
export async function interleave(
  runs: number,
  sides: (() => Promise<Sample>)[],
): Promise<(name: string) => number> {
  const samples: Sample[] = [];
  for (let run = 0; run < runs; run++)
    for (const side of run % 2 ? sides.toReversed() : sides) samples.push(await side());
  return (name) =>
    percentile(
      samples.flatMap((sample) => sample[name] ?? []),
      0.5,
    );
}

export function rounded(value: number): string {
  return String(Number(value.toPrecision(3)));
}

export function timeRatio(what: string, seconds: number, baseline: number, atMost?: number): Figure {
  const ratio = seconds / baseline;
  return {
    what,
    measured: `${rounded(seconds)} s / ${rounded(baseline)} s = ${rounded(ratio)}`,
    target: atMost === undefined ? undefined : { text: `at most ${atMost}`, isMet: ratio <= atMost },
  };
}

export function amount(what: string, value: number, unit: string, atMost?: number): Figure {
  return {
    what,
    measured: `${rounded(value)} ${unit}`,
    target: atMost === undefined ? undefined : { text: `at most ${atMost}`, isMet: value <= atMost },
  };
}

/**
 * Measures the duration of `work` as `name`, and the CPU seconds that each process used meanwhile as
 * `name/process`.
 */
export async function profile(
  name: string,
  processes: Record<string, { pid: number | undefined }>,
  work: () => Promise<unknown>,
): Promise<Sample> {
  const cpu = (): number[] => Object.values(processes).map((each) => usageOf(each).cpuSeconds);
  const before = cpu();
  const seconds = await secondsFor(work);
  const after = cpu();
  return Object.fromEntries([
    [name, seconds],
    ...Object.keys(processes).map((key, index): [string, number] => [
      `${name}/${key}`,
      (after[index] ?? 0) - (before[index] ?? 0),
    ]),
  ]);
}

export function cpuFigure(
  what: string,
  median: (name: string) => number,
  name: string,
  processes: string[],
): Figure {
  return {
    what,
    measured: processes.map((key) => `${key} ${rounded(median(`${name}/${key}`))} s`).join(", "),
  };
}
