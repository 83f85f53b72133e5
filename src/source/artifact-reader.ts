import type { Artifact, Bundle } from "../../schemas/api/bundle.ts";

/** What the source side offers to the other reconcilers. */
export interface ArtifactReader {
  /** The artifact of a revision, which need not be the Bundle's latest. `onRead` is called for each object that it reads. */
  resolve(bundle: Bundle, revision: string, onRead: (kind: string, name: string) => void): Promise<Artifact>;
  /** The bytes of an artifact, checked against its digest. */
  read(bundle: Bundle, artifact: Artifact): Promise<Uint8Array>;
}
