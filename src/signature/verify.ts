// This folder creates and verifies cosign signatures, in the classic format (a `.sig` tag) and in the bundle format
// (an OCI referrer). `verifyDigest` reads the signatures of a digest in both formats, and accepts the first one that
// a trusted key or identity made. `signManifest` writes signatures.
import type { KeyObject } from "node:crypto";
import type { Limits } from "../../schemas/limits.ts";
import { Failure, listSome } from "../base/failure.ts";
import { nameVersion, type Repository } from "../oci/repository.ts";
import { isSignedBy, type SignatureFormat } from "./algorithms.ts";
import { readClassic } from "./classic.ts";
import type { Identity, IdentityPattern } from "./keyless.ts";
import { readPublicKeys } from "./keys.ts";
import { readSigstoreBundles } from "./referrer.ts";
import type { Signature } from "./signature.ts";

/** The trusted signers: either public keys (PEM text by name) or keyless identities. One match is enough. */
export type Trust =
  { keys: Record<string, string> } | { identities: IdentityPattern[]; trustedRoot?: string | undefined };

export type Signer = { key: string } | Identity;
export type Verified = Signer & { format: SignatureFormat };

export const READERS = { classic: readClassic, bundle: readSigstoreBundles };

export async function isMadeWith(key: KeyObject, { signedBytes, signatures }: Signature): Promise<boolean> {
  for (const signature of signatures) if (await isSignedBy(key, signedBytes, signature)) return true;
  return false;
}

/** Creates a check that returns the signer, or the reason why the signature is not accepted. */
async function createVerifier(
  trust: Trust,
): Promise<(candidate: Signature) => Promise<Signer | string> | Signer | string> {
  const isEmpty = ("keys" in trust ? Object.keys(trust.keys) : trust.identities).length === 0;
  if (isEmpty)
    throw new Failure("InvalidKey", "no trusted signer is configured; provide a public key or an identity");
  if ("identities" in trust)
    return (await import("./keyless.ts")).keylessCheck(trust.identities, trust.trustedRoot);
  const keys = Object.entries(trust.keys).flatMap(([name, pem]) =>
    readPublicKeys(pem, name).map((key) => ({ name, key })),
  );
  return async (candidate) => {
    for (const { name, key } of keys) if (await isMadeWith(key, candidate)) return { key: name };
    return `a signature that was not made with ${listSome(Object.keys(trust.keys))}`;
  };
}

/** Throws unless this exact digest has a signature by a trusted signer, in either format. */
export async function verifyDigest(
  repository: Repository,
  digest: string,
  trust: Trust,
  limits: Limits,
): Promise<Verified> {
  const check = await createVerifier(trust);
  const found = new Set<string>();
  for (const read of Object.values(READERS)) {
    for await (const item of read(repository, digest, limits)) {
      const signer = "invalid" in item ? item.invalid : await check(item);
      if (typeof signer === "string") found.add(signer);
      else return { ...signer, format: (item as Signature).format };
    }
  }
  const finding =
    found.size === 0
      ? "is not signed"
      : `has no trusted signature, only ${listSome([...found].sort(), 3, "; ")}`;
  throw new Failure(
    "VerificationFailed",
    `${nameVersion(repository, digest)} ${finding}; sign it, or trust its signer`,
  );
}

export function describeSigner(signer: Signer): string {
  return "key" in signer ? `the key ${signer.key}` : `${signer.subject} of ${signer.issuer}`;
}
