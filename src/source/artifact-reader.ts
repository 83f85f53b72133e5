import type { Artifact, Bundle } from "../../schemas/api/bundle.ts";

/** The interface through which other reconcilers read the artifacts of Bundles. */
export interface ArtifactReader {
  /**
   * Returns the artifact of a revision, which need not be the Bundle's latest. `onRead` is called for each Kubernetes
   * object that is read.
   */
  resolve(bundle: Bundle, revision: string, onRead: (kind: string, name: string) => void): Promise<Artifact>;
  /** Returns the bytes of an artifact, verified against its digest. */
  read(bundle: Bundle, artifact: Artifact): Promise<Uint8Array>;
}
