import { MEDIA_TYPES } from "../../schemas/external/oci.ts";
import { DEFAULT_LIMITS } from "../../schemas/limits.ts";
import { CONTROLLER_RETRY, OciClient } from "../../src/oci/client.ts";
import { toRawManifest } from "../../src/oci/manifest.ts";
import { parseReference } from "../../src/oci/reference.ts";
import { putMissingBlobs, toBlob } from "../../src/oci/repository.ts";

export async function withRepository(ref, work) {
  const client = new OciClient(DEFAULT_LIMITS, CONTROLLER_RETRY);
  try {
    const reference = parseReference(ref);
    return await work(client.open(reference), reference);
  } finally {
    await client.close();
  }
}

/** Pushes layers just as they are given, for artifacts that no tool at hand would make. */
export function pushRaw(ref, layers, { configType = MEDIA_TYPES.bundleConfig, config = {}, ...fields } = {}) {
  return withRepository(ref, async (repository, { tag }) => {
    const blobs = layers.map(({ mediaType = MEDIA_TYPES.bundleContent, bytes, annotations }) =>
      toBlob(mediaType, Buffer.from(bytes), annotations),
    );
    const configBlob = toBlob(configType, Buffer.from(JSON.stringify(config)));
    await putMissingBlobs(repository, [configBlob, ...blobs]);
    const manifest = toRawManifest({
      schemaVersion: 2,
      mediaType: MEDIA_TYPES.ociManifest,
      config: configBlob.descriptor,
      layers: blobs.map(({ descriptor }) => descriptor),
      ...fields,
    });
    await repository.putManifest(tag ?? manifest.digest, manifest);
    return manifest;
  });
}

export function readManifest(ref) {
  return withRepository(ref, async (repository, { tag, digest }) => {
    const manifest = await repository.getManifest(digest ?? tag);
    return manifest && JSON.parse(Buffer.from(manifest.bytes).toString());
  });
}
