import { formatReference, parseReference, type Reference, versionOf } from "../oci/reference.ts";
import { type RawManifest, type Repository, requireDigest, requireManifest } from "../oci/repository.ts";
import type { SignatureFormat } from "../signature/algorithms.ts";
import { readPrivateKey } from "../signature/keys.ts";
import { signManifest } from "../signature/sign.ts";
import { type Trust, type Verified, verifyDigest } from "../signature/verify.ts";
import {
  type ArtifactRef,
  type CommonOptions,
  limitsOf,
  type RegistryOptions,
  withRegistries,
} from "./options.ts";

export interface Signing {
  /** The private key as PEM text, in cosign's format or a standard one. */
  key: string;
  password?: string | undefined;
  /** The default is both formats, so that every cosign version can verify the signature. */
  formats?: SignatureFormat[] | undefined;
}

export type ManifestSigner = (repository: Repository, manifest: RawManifest) => Promise<SignatureFormat[]>;

/** Decrypts the key first, so that a wrong password fails before anything is written. */
export async function signerFor(
  { key, password, formats = ["classic", "bundle"] }: Signing,
  options: CommonOptions,
): Promise<ManifestSigner> {
  const privateKey = await readPrivateKey(key, password);
  return (repository, manifest) => signManifest(repository, manifest, privateKey, formats, limitsOf(options));
}

export async function sign(
  ref: string,
  signing: Signing,
  options: RegistryOptions,
): Promise<ArtifactRef & { added: SignatureFormat[] }> {
  const reference = parseReference(ref);
  const signer = await signerFor(signing, options);
  return withRegistries([reference], options, async (open) => {
    const repository = open(reference, "push");
    const manifest = await requireManifest(repository, versionOf(reference));
    const { digest } = manifest;
    return {
      digest,
      reference: formatReference({ ...reference, digest }),
      added: await signer(repository, manifest),
    };
  });
}

export interface VerifyResult extends ArtifactRef {
  signature: Verified;
}

/**
 * Throws unless the artifact has a trusted signature. Use the result's `reference` afterwards, because a tag can
 * move.
 */
export async function verify(
  ref: string,
  trust: Trust,
  options: RegistryOptions = {},
): Promise<VerifyResult> {
  const reference = parseReference(ref);
  return withRegistries([reference], options, (open) =>
    verifyReference(open(reference), reference, trust, options),
  );
}

export async function verifyReference(
  repository: Repository,
  reference: Reference,
  trust: Trust,
  options: CommonOptions,
): Promise<VerifyResult> {
  const digest = await requireDigest(repository, versionOf(reference));
  const signature = await verifyDigest(repository, digest, trust, limitsOf(options));
  return { digest, reference: formatReference({ ...reference, digest }), signature };
}
