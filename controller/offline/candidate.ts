import type { BundleSet } from "../../schemas/api/bundle-set.ts";
import { type Artifact, BUNDLE, type Bundle } from "../../schemas/api/bundle.ts";
import type { FileTree } from "../../schemas/file-tree.ts";
import { writeTarball } from "../../src/archive/write.ts";
import { digestOf } from "../../src/base/digest.ts";
import { Failure, listSome } from "../../src/base/failure.ts";
import { sourceOf } from "../../src/source/resolved.ts";

/** Local files that replace the content of one of a set's Bundles. */
export interface Candidate {
  tree: FileTree;
  bundle: string | undefined;
}

export async function bundleFromCandidate(
  candidate: Candidate,
  namespace: string,
  sets: BundleSet[],
): Promise<{ bundle: Bundle; artifact: Artifact; bytes: Uint8Array }> {
  const names = [...new Set(sets.flatMap(({ spec }) => spec.bundles.map(({ name }) => name)))];
  const name = candidate.bundle ?? (names.length === 1 ? names[0] : undefined);
  if (!name || !names.includes(name))
    throw new Failure(
      "InvalidSpec",
      `use --bundle to name the Bundle that the candidate replaces: ${listSome(names, 32)}`,
    );
  const { bytes } = await writeTarball(candidate.tree, undefined);
  const digest = digestOf(bytes);
  const artifact = {
    revision: `candidate@${digest}`,
    digest,
    size: bytes.length,
    url: "",
    path: "",
    lastUpdateTime: "",
  };
  const spec = BUNDLE.spec.parse({ url: "oci://candidate.invalid/candidate" });
  return {
    bundle: {
      apiVersion: BUNDLE.apiVersion,
      kind: BUNDLE.kind,
      metadata: { namespace, name, uid: digest },
      spec,
      status: { artifact, resolvedFrom: sourceOf(spec) },
    },
    artifact,
    bytes,
  };
}
