import type { Descriptor } from "../../schemas/external/oci.ts";
import { mapConcurrently } from "../base/concurrency.ts";
import { verifying } from "../base/digest.ts";
import { Failure } from "../base/failure.ts";
import { isIndex, parseImageManifest, parseIndex } from "./manifest.ts";
import { nameBlob, type RawManifest, type Repository, requireManifest } from "./repository.ts";

const MAX_DESCRIPTORS = 100_000;

/**
 * Copies everything that a manifest or index references, byte for byte. Blobs are streamed, so their size is not
 * limited. The caller pushes the manifest itself.
 */
export async function copyContent(
  from: Repository,
  to: Repository,
  manifest: RawManifest,
  seen = new Set<string>(),
): Promise<void> {
  const unseen = (descriptors: Descriptor[]): Descriptor[] =>
    descriptors.filter(({ digest }) => {
      const isNew = !seen.has(digest);
      seen.add(digest);
      return isNew;
    });
  if (isIndex(manifest)) {
    for (const { digest } of unseen(parseIndex(manifest).manifests)) {
      if (seen.size > MAX_DESCRIPTORS)
        throw new Failure(
          "LimitExceeded",
          `${from.name} has an index that references more than ${MAX_DESCRIPTORS} manifests and blobs`,
        );
      const child = await requireManifest(from, digest);
      await copyContent(from, to, child, seen);
      if (!(await to.resolve(digest))) await to.putManifest(digest, child, { isChild: true });
    }
    return;
  }
  const { config, layers } = parseImageManifest(manifest);
  // Skip foreign layers, such as Windows base layers. They are served from their own URLs, not by registries.
  const blobs = unseen(
    [config, ...layers].filter(({ mediaType }) => !/foreign|nondistributable/.test(mediaType)),
  );
  await mapConcurrently(blobs, 4, async (blob) => {
    if (await to.hasBlob(blob.digest)) return;
    await to.putBlob(
      blob,
      () => verifying(from.openBlob(blob), blob, nameBlob(from, blob.digest)),
      from.location,
    );
  });
}
