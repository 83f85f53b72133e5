import type { Artifact, Bundle } from "../../schemas/bundle.ts";
import type { Pass } from "./reconciler.ts";

/** What the source side offers to the other reconcilers. */
export interface Artifacts {
  /** The artifact of a revision, which need not be the Bundle's latest. */
  resolve(bundle: Bundle, revision: string, pass: Pick<Pass, "dependOn">): Promise<Artifact>;
  /** The bytes of an artifact, checked against its digest. */
  read(bundle: Bundle, artifact: Artifact): Promise<Uint8Array>;
}
