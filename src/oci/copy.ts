import type { Descriptor } from "../../schemas/external/oci.ts";
import { mapConcurrently } from "../base/concurrency.ts";
import { verifying } from "../base/digest.ts";
import { Failure } from "../base/failure.ts";
import { isIndex, parseImageManifest, parseIndex } from "./manifest.ts";
import { nameBlob, type RawManifest, type Repository, requireManifest } from "./repository.ts";

const MAX_PIECES = 100_000;

/**
 * Copies all that a manifest or index points to, byte for byte, and streams it, so that no size is too great.
 * The manifest itself is left for the caller to put under its tag.
 */
export async function copyContent(
  from: Repository,
  to: Repository,
  manifest: RawManifest,
  seen = new Set<string>(),
): Promise<void> {
  const isNew = ({ digest }: Descriptor): boolean => !seen.has(digest) && Boolean(seen.add(digest));
  if (isIndex(manifest)) {
    for (const { digest } of parseIndex(manifest).manifests.filter(isNew)) {
      if (seen.size > MAX_PIECES)
        throw new Failure("LimitExceeded", `${from.name} has an index that never ends`);
      const child = await requireManifest(from, digest);
      await copyContent(from, to, child, seen);
      if (!(await to.resolve(digest))) await to.putManifest(digest, child, { isChild: true });
    }
    return;
  }
  const { config, layers } = parseImageManifest(manifest);
  // Windows base layers stay at their own addresses, and registries do not hold them.
  const blobs = [config, ...layers]
    .filter(({ mediaType }) => !/foreign|nondistributable/.test(mediaType))
    .filter(isNew);
  await mapConcurrently(blobs, 4, async (blob) => {
    if (await to.hasBlob(blob.digest)) return;
    await to.putBlob(
      blob,
      () => verifying(from.openBlob(blob), blob, nameBlob(from, blob.digest)),
      from.location,
    );
  });
}
