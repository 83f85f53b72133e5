import { type Descriptor, MEDIA_TYPES } from "../../schemas/external/oci.ts";
import { Failure } from "../base/failure.ts";
import { describeManifest, isIndex, parseImageManifest, parseIndex, toRawManifest } from "./manifest.ts";
import { nameVersion, type RawManifest, type Repository } from "./repository.ts";

/**
 * Returns the tag `sha256-HEX`, under which referrers are kept in a registry without the referrers API. cosign's own
 * tags add a suffix to it.
 */
export function attachmentTag(digest: string, suffix = ""): string {
  return digest.replace(":", "-") + suffix;
}

async function readFallback(repository: Repository, digest: string): Promise<Descriptor[]> {
  const index = await repository.getManifest(attachmentTag(digest));
  return index && isIndex(index) ? parseIndex(index).manifests : [];
}

/**
 * Lists referrers from both the API and the fallback tag, because some may have been pushed before the registry
 * supported the API.
 */
export async function findReferrers(repository: Repository, digest: string): Promise<Descriptor[]> {
  const [listed = [], tagged] = await Promise.all([
    repository.listReferrers(digest),
    readFallback(repository, digest),
  ]);
  return [...new Map([...tagged, ...listed].map((referrer) => [referrer.digest, referrer])).values()];
}

/** Pushes a manifest that has a subject, and makes it discoverable from that subject. Its blobs must already exist. */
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
    const current = await readFallback(repository, subject);
    if (current.some(({ digest }) => digest === manifest.digest)) return undefined;
    return toRawManifest({
      schemaVersion: 2,
      mediaType: MEDIA_TYPES.ociIndex,
      manifests: [...current, entry],
    });
  });
}

/**
 * Pushes the manifest that `extended` returns, and repeats until it returns undefined. Registries have no conditional
 * update of a tag, so only another read shows whether a concurrent writer has overwritten our entry.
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
    `${nameVersion(repository, tag)} is overwritten after each update, possibly by a concurrent push; try again`,
  );
}
