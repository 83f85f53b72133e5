import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { usageOf } from "../../test/bed/usage.ts";
import { percentile, rounded } from "../bench/measure.ts";
import type { World } from "./world.ts";

const SAMPLE_GAP_MS = 5000;

/** How much more counts as flat, given a measure's own noise. */
const MEASURES = {
  "memory, MiB": (earlier: number): number => earlier * 0.1,
  sockets: (): number => 4,
  // About three artifacts.
  "disk, bytes": (): number => 2000,
};
type Measure = keyof typeof MEASURES;

/** Samples what the controller holds during a soak. */
export class Growth {
  readonly #samples: Record<Measure, number>[] = [];
  readonly #timer: NodeJS.Timeout;

  constructor({ controller: { daemon, storageDir }, scratch }: World) {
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

  /** Compares the median of the last quarter with that of the second, since the first is for warming up. */
  judge(): string {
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

/** Each entry counts for a little, so that empty ones cannot pile up unseen. */
function bytesIn(folder: string): number {
  return readdirSync(folder, { recursive: true, encoding: "utf8" }).reduce((total, name) => {
    const stats = statSync(join(folder, name), { throwIfNoEntry: false });
    return total + name.length + (stats?.isFile() ? stats.size : 0);
  }, 0);
}
