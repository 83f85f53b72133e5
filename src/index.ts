import { DEFAULT_LIMITS, type Limits } from "../schemas/limits.ts";
import { writeToFolder } from "./archive/destination.ts";
import { collectFiles } from "./bundle/collect.ts";
import { packTree, sourceDate } from "./bundle/pack.ts";
import { download, unpack } from "./bundle/unpack.ts";
import { OciClient, PATIENT } from "./oci/client.ts";
import { DEFAULT_TAG, formatReference, parseReference, versionOf } from "./oci/reference.ts";
import { putMissingBlobs } from "./oci/repository.ts";

export interface Options {
  insecure?: boolean;
  limits?: Limits;
}

export async function push(
  path: string,
  ref: string,
  { insecure, limits = DEFAULT_LIMITS }: Options = {},
): Promise<{ digest: string; reference: string }> {
  const reference = parseReference(ref);
  const { manifest, config, layer } = await packTree(collectFiles(path, { limits }).tree, {
    limits,
    created: sourceDate(process.env.SOURCE_DATE_EPOCH),
  });
  const client = new OciClient(limits, PATIENT);
  try {
    const repository = client.open(reference, { insecure });
    const tag = reference.tag ?? DEFAULT_TAG;
    await putMissingBlobs(repository, [config, layer]);
    await repository.putManifest(tag, manifest);
    return {
      digest: manifest.digest,
      reference: formatReference({ ...reference, tag, digest: manifest.digest }),
    };
  } finally {
    await client.close();
  }
}

export async function pull(
  ref: string,
  folder: string,
  { insecure, limits = DEFAULT_LIMITS, force = false }: Options & { force?: boolean } = {},
): Promise<{ digest: string; reference: string }> {
  const reference = parseReference(ref);
  const client = new OciClient(limits, PATIENT);
  try {
    const fetched = await download(client.open(reference, { insecure }), versionOf(reference), limits);
    await writeToFolder(folder, await unpack(fetched, limits), force);
    return { digest: fetched.digest, reference: formatReference({ ...reference, digest: fetched.digest }) };
  } finally {
    await client.close();
  }
}
