import { copyContent } from "../oci/copy.ts";
import { parseImageManifest } from "../oci/manifest.ts";
import { attachmentTag, findReferrers, putReferrer } from "../oci/referrers.ts";
import type { Repository } from "../oci/repository.ts";
import { appendLayers } from "./classic.ts";

const COSIGN_SUFFIXES = [".sig", ".att", ".sbom"];
/** Attachments can have attachments. For example, the signature of an SBOM is two levels below the artifact. */
const MAX_DEPTH = 3;

/**
 * Copies everything that is attached to a digest, such as signatures in both formats and attestations. Attachments
 * that already exist in the destination are kept.
 */
export async function copyAttachments(
  from: Repository,
  to: Repository,
  digest: string,
  depth = 1,
): Promise<void> {
  for (const tag of COSIGN_SUFFIXES.map((suffix) => attachmentTag(digest, suffix))) {
    const manifest = await from.getManifest(tag);
    if (!manifest) continue;
    await copyContent(from, to, manifest);
    if (await to.resolve(tag)) await appendLayers(to, tag, parseImageManifest(manifest).layers);
    else await to.putManifest(tag, manifest);
  }
  for (const referrer of await findReferrers(from, digest)) {
    // A fallback index still lists a referrer after the referrer was deleted.
    const manifest = await from.getManifest(referrer.digest);
    if (!manifest) continue;
    await copyContent(from, to, manifest);
    await putReferrer(to, digest, manifest);
    if (depth < MAX_DEPTH) await copyAttachments(from, to, manifest.digest, depth + 1);
  }
}
