import { Cron } from "croner";
import type { Window } from "../../../schemas/api/bundle-set.ts";
import { durationMs } from "../../../schemas/api/duration.ts";
import { Failure, messageOf } from "../../base/failure.ts";

/**
 * Returns when the next rollout window opens. The result is at most `nowMs` if a window is open or there are no
 * windows.
 */
export function nextOpeningMs(windows: Window[], nowMs: number): number {
  const openings = windows.map(({ schedule, duration, timeZone = "UTC" }, index) => {
    try {
      const opening = new Cron(schedule, { timezone: timeZone, mode: "5-part" }).nextRun(
        new Date(nowMs - durationMs(duration)),
      );
      if (opening) return opening.getTime();
      throw new Error("the schedule never matches");
    } catch (error) {
      const message = `spec.rollout.windows[${index}] cannot be used (${messageOf(error)}); write a schedule such as "0 2 * * 6" and a time zone such as Europe/Berlin`;
      throw new Failure("InvalidSpec", message, { permanent: true });
    }
  });
  return windows.length > 0 ? Math.min(...openings) : nowMs;
}
