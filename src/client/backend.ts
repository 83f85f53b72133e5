import type { Artifact, Bundle } from "../../schemas/api/bundle.ts";

export interface Observer {
  /** The Bundle as it now is; undefined if it does not exist. */
  onState(bundle: Bundle | undefined): void;
  /** Observing goes on. */
  onError(error: Error): void;
}

/** Where a consumer learns of Bundles and gets their bytes: a cluster, or a `bundle serve`. */
export interface Backend {
  /** Reports the Bundle's state, and each change to it, until the signal aborts. */
  observe(name: string, observer: Observer, signal: AbortSignal): Promise<void>;
  /** Unchecked. */
  open(artifact: Artifact, signal: AbortSignal | undefined): AsyncIterable<Uint8Array>;
  close(): void;
}
