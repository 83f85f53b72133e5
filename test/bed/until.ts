import { setTimeout as sleep } from "node:timers/promises";

/** Ends a wait at once, because what is awaited can no longer happen. */
export class Hopeless extends Error {}

/** Polls until `check` gives something truthy without throwing. On timeout it reports the last error. */
export async function until<T>(
  what: string,
  check: () => T | Promise<T>,
  timeoutMs = Number(process.env.KUBEBUNDLE_WAIT_MS ?? 90_000),
): Promise<Exclude<T, false | undefined | null>> {
  const untilMs = Date.now() + timeoutMs;
  for (let pauseMs = 10; ; pauseMs = Math.min(pauseMs * 1.5, 200)) {
    let last = "";
    try {
      const result = await check();
      if (result) return result as Exclude<T, false | undefined | null>;
    } catch (error) {
      if (error instanceof Hopeless) throw error;
      last = `: ${(error as Error).message}`;
    }
    if (Date.now() > untilMs) throw new Error(`gave up waiting for ${what}${last}`);
    await sleep(pauseMs);
  }
}
