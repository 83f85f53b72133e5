import { sleep } from "../../src/base/concurrency.ts";
import { messageOf } from "../../src/base/failure.ts";

type Decision = string | undefined;

/** How long a late result is kept. It is longer than Cluster API waits between two calls. */
const KEPT_MS = 30_000;

/**
 * Responds before the hook's timeout, however long a check takes. A result that is too late for one call is kept for
 * the next.
 */
export class ResponseCache {
  readonly #answerWithinMs: number;
  readonly #undelivered = new Map<string, Promise<Decision>>();

  constructor(answerWithinMs: number) {
    this.#answerWithinMs = answerWithinMs;
  }

  async answer(key: string, check: () => Promise<Decision>): Promise<Decision> {
    const work = this.#undelivered.get(key) ?? this.#start(key, check);
    const end = new AbortController();
    try {
      return await Promise.race([
        work.finally(() => end.signal.aborted || this.#forget(key, work)),
        sleep(this.#answerWithinMs, end.signal).then(() => "kubebundle is still checking"),
      ]);
    } finally {
      end.abort();
    }
  }

  #start(key: string, check: () => Promise<Decision>): Promise<Decision> {
    const work: Promise<Decision> = check()
      .catch((error: unknown) => `kubebundle cannot decide: ${messageOf(error)}`)
      .finally(() => setTimeout(() => this.#forget(key, work), KEPT_MS).unref());
    this.#undelivered.set(key, work);
    return work;
  }

  #forget(key: string, work: Promise<Decision>): void {
    if (this.#undelivered.get(key) === work) this.#undelivered.delete(key);
  }
}
