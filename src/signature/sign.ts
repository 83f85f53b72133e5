import { createPublicKey, type KeyObject } from "node:crypto";
import type { Limits } from "../../schemas/limits.ts";
import { describeManifest } from "../oci/manifest.ts";
import type { RawManifest, Repository } from "../oci/repository.ts";
import type { SignatureFormat } from "./algorithms.ts";
import { writeClassic } from "./classic.ts";
import { writeSigstoreBundle } from "./referrer.ts";
import { isMadeWith, READERS } from "./verify.ts";

/**
 * Signs a manifest that is already in the repository. Skips each format in which this key has already signed it, and
 * returns the formats that were added.
 */
export async function signManifest(
  repository: Repository,
  manifest: RawManifest,
  key: KeyObject,
  formats: SignatureFormat[],
  limits: Limits,
): Promise<SignatureFormat[]> {
  const publicKey = createPublicKey(key);
  const added = await Promise.all(
    formats.map(async (format) => {
      for await (const item of READERS[format](repository, manifest.digest, limits)) {
        if (!("invalid" in item) && (await isMadeWith(publicKey, item))) return [];
      }
      await (format === "classic"
        ? writeClassic(repository, manifest.digest, key)
        : writeSigstoreBundle(repository, describeManifest(manifest), key));
      return [format];
    }),
  );
  return added.flat();
}
