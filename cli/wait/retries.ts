import { REASON_CLASSES } from "../../schemas/api/reasons.ts";
import type { Failure } from "../../src/base/failure.ts";

/** A command, unlike a controller, has someone waiting: it retries only what may pass, and only for a time. */
export class Retries {
  readonly #timeoutMs: number;
  #sinceMs: number | undefined;
  #hasWorked = false;

  constructor(timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
  }

  /** Throws the failure unless another try makes sense. */
  tolerate(failure: Failure): void {
    // A new CNI may cut the connection for a moment.
    const isTransient =
      REASON_CLASSES[failure.reason] === "transient" ||
      failure.reason === "DependencyNotReady" ||
      (this.#hasWorked && failure.reason === "ClusterUnreachable");
    if (failure.permanent || !isTransient || Date.now() - (this.#sinceMs ??= Date.now()) > this.#timeoutMs)
      throw failure;
  }

  reset(): void {
    this.#sinceMs = undefined;
    this.#hasWorked = true;
  }
}
