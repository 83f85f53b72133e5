import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { usageOf } from "../../test/bed/usage.ts";
import { percentile, rounded } from "../bench/measure.ts";
import type { Environment } from "./environment.ts";

const SAMPLE_GAP_MS = 5000;

/** For each measurement, the increase that is still considered noise. */
const MEASURES = {
  "memory, MiB": (baseline: number): number => baseline * 0.1,
  sockets: (): number => 4,
  // About three artifacts.
  "disk, bytes": (): number => 2000,
};
type Measure = keyof typeof MEASURES;

/** Samples the controller's memory, sockets and disk use during a soak. */
export class GrowthMonitor {
  readonly #samples: Record<Measure, number>[] = [];
  readonly #timer: NodeJS.Timeout;

  constructor({ controller: { daemon, storageDir }, scratch }: Environment) {
    this.#timer = setInterval(() => {
      if (!daemon.isRunning) return;
      const { residentMiB, sockets } = usageOf(daemon);
      this.#samples.push({
        "memory, MiB": residentMiB,
        sockets,
        "disk, bytes": bytesIn(storageDir) + bytesIn(scratch),
      });
    }, SAMPLE_GAP_MS);
  }

  /**
   * Compares the median of the last quarter with that of the second quarter. The first quarter is warm-up.
   */
  check(): string {
    clearInterval(this.#timer);
    const length = this.#samples.length / 4;
    const lines = Object.entries(MEASURES).map(([name, allowance]) => {
      const medians = [0, 1, 2, 3].map((quarter) =>
        percentile(
          this.#samples
            .slice(quarter * length, (quarter + 1) * length)
            .map((sample) => sample[name as Measure]),
          0.5,
        ),
      );
      const [, second = NaN, , last = NaN] = medians;
      return {
        text: `${name}, by quarter: ${medians.map(rounded).join(", ")}`,
        isFlat: last <= second + allowance(second),
      };
    });
    const report = lines.map(({ text }) => text).join("\n");
    if (lines.some(({ isFlat }) => !isFlat)) throw new Error(`something grows:\n${report}`);
    return report;
  }
}

/** The length of each name is added, so that a growing number of empty files is noticed too. */
function bytesIn(folder: string): number {
  return readdirSync(folder, { recursive: true, encoding: "utf8" }).reduce((total, name) => {
    const stats = statSync(join(folder, name), { throwIfNoEntry: false });
    return total + name.length + (stats?.isFile() ? stats.size : 0);
  }, 0);
}
