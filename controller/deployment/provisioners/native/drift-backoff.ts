import { describeId, type ObjectId } from "../../../../schemas/external/object.ts";
import type { Change } from "../../../../src/apply/context.ts";

const WINDOW_MS = 10 * 60_000;
const TOLERATED_REPAIRS = 5;
const LONGEST_PAUSE_MS = 5 * 60_000;

/** Detects that an object of one deployment keeps drifting after it is repaired, and slows the repairs down. */
export class DriftBackoff {
  #repairs: { object: string; atMs: number }[] = [];

  /** Records the repairs among these changes. Returns a message for each object that was repaired too often. */
  note(changes: Change[], nowMs: number): string[] {
    const repairs = changes.filter(({ action }) => action === "repaired");
    this.#repairs.push(...repairs.map(({ id }) => ({ object: describeId(id), atMs: nowMs })));
    const counts = this.#counts(nowMs);
    return repairs
      .filter(({ id }) => (counts.get(describeId(id)) ?? 0) >= TOLERATED_REPAIRS)
      .map(
        ({ id, by }) =>
          `${describeId(id)} keeps being changed back${by ? ` by ${by}` : ""}, so repairs are slowing down; stop the other writer, or add the field to spec.ignoreFields`,
      );
  }

  /** Returns the delay before this object's next repair. It doubles with each repair that exceeds the limit. */
  pauseMs(id: ObjectId, nowMs: number): number {
    const rounds = (this.#counts(nowMs).get(describeId(id)) ?? 0) - TOLERATED_REPAIRS;
    return rounds < 0 ? 0 : Math.min(2000 * 2 ** rounds, LONGEST_PAUSE_MS);
  }

  #counts(nowMs: number): Map<string, number> {
    this.#repairs = this.#repairs.filter(({ atMs }) => nowMs - atMs < WINDOW_MS);
    const counts = new Map<string, number>();
    for (const { object } of this.#repairs) counts.set(object, (counts.get(object) ?? 0) + 1);
    return counts;
  }
}
