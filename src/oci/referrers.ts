import { type Descriptor, MEDIA_TYPES } from "../../schemas/external/oci.ts";
import { Failure } from "../base/failure.ts";
import { describeManifest, isIndex, parseImageManifest, parseIndex, toRawManifest } from "./manifest.ts";
import { nameVersion, type RawManifest, type Repository } from "./repository.ts";

/** The tag under which a registry without the referrers API keeps them, and the stem of cosign's own tags. */
export function attachmentTag(digest: string, suffix = ""): string {
  return digest.replace(":", "-") + suffix;
}

async function readFallback(repository: Repository, digest: string): Promise<Descriptor[]> {
  const index = await repository.getManifest(attachmentTag(digest));
  return index && isIndex(index) ? parseIndex(index).manifests : [];
}

/** From the API and from the tag both, since a registry may have gained the API after some were pushed. */
export async function findReferrers(repository: Repository, digest: string): Promise<Descriptor[]> {
  const [listed = [], tagged] = await Promise.all([
    repository.listReferrers(digest),
    readFallback(repository, digest),
  ]);
  return [...new Map([...tagged, ...listed].map((referrer) => [referrer.digest, referrer])).values()];
}

/** Puts a manifest that has a subject, whose blobs are in place, so that it can be found from that subject. */
export async function putReferrer(
  repository: Repository,
  subject: string,
  manifest: RawManifest,
): Promise<void> {
  const { isIndexed } = await repository.putManifest(manifest.digest, manifest, { isChild: true });
  if (isIndexed) return;
  const { artifactType, annotations, config } = isIndex(manifest)
    ? { ...parseIndex(manifest), artifactType: undefined, config: undefined }
    : parseImageManifest(manifest);
  const entry = {
    ...describeManifest(manifest),
    artifactType: artifactType ?? config?.mediaType,
    annotations: annotations ?? undefined,
  };
  await appendUnderTag(repository, attachmentTag(subject), async () => {
    const present = await readFallback(repository, subject);
    if (present.some(({ digest }) => digest === manifest.digest)) return undefined;
    return toRawManifest({
      schemaVersion: 2,
      mediaType: MEDIA_TYPES.ociIndex,
      manifests: [...present, entry],
    });
  });
}

/**
 * Writes what `extended` gives until it gives nothing. A tag cannot be updated on a condition, so reading it again
 * is the only way to notice that a parallel writer has dropped our entry.
 */
export async function appendUnderTag(
  repository: Repository,
  tag: string,
  extended: () => Promise<RawManifest | undefined>,
): Promise<void> {
  for (let attempt = 0; attempt < 5; attempt++) {
    const manifest = await extended();
    if (!manifest) return;
    await repository.putManifest(tag, manifest);
  }
  throw new Failure(
    "RegistryError",
    `${nameVersion(repository, tag)} does not keep what is written to it; try again`,
  );
}
