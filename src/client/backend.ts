import type { Artifact, Bundle } from "../../schemas/api/bundle.ts";

export interface Observer {
  /** Called with the Bundle's current state, or with undefined if the Bundle does not exist. */
  onState(bundle: Bundle | undefined): void;
  /** Called with each error. Observation continues afterwards. */
  onError(error: Error): void;
}

/** The place from which a client reads Bundles and downloads their artifacts: a cluster, or a `bundle serve`. */
export interface Backend {
  /** Reports the Bundle's state, and each change to it, until the signal aborts. */
  observe(name: string, observer: Observer, signal: AbortSignal): Promise<void>;
  /** Streams an artifact without verifying its digest. */
  open(artifact: Artifact, signal: AbortSignal | undefined): AsyncIterable<Uint8Array>;
  close(): void;
}
