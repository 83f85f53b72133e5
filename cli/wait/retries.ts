import { REASON_CLASSES } from "../../schemas/api/reasons.ts";
import type { Failure } from "../../src/base/failure.ts";

/**
 * Limits the retries of a command. A user is waiting, so only temporary failures are retried, and only until the
 * timeout.
 */
export class Retries {
  readonly #timeoutMs: number;
  #sinceMs: number | undefined;
  #hasSucceeded = false;

  constructor(timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
  }

  /** Throws the failure if it is not temporary, or if the retries have timed out. */
  tolerate(failure: Failure): void {
    // Installing a CNI can break a working connection for a moment.
    const isTransient =
      REASON_CLASSES[failure.reason] === "transient" ||
      failure.reason === "DependencyNotReady" ||
      (this.#hasSucceeded && failure.reason === "ClusterUnreachable");
    if (failure.permanent || !isTransient) throw failure;
    this.#sinceMs ??= Date.now();
    if (Date.now() - this.#sinceMs > this.#timeoutMs) throw failure;
  }

  reset(): void {
    this.#sinceMs = undefined;
    this.#hasSucceeded = true;
  }
}
