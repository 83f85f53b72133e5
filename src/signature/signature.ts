import type { Reason } from "../../schemas/api/reasons.ts";
import type { Descriptor } from "../../schemas/external/oci.ts";
import type { Limits } from "../../schemas/limits.ts";
import { Failure } from "../base/failure.ts";
import { checkLimit } from "../base/limits.ts";
import { readBlob, type Repository } from "../oci/repository.ts";
import type { SignatureFormat } from "./algorithms.ts";

/** A signature whose payload names the right digest. Its signer has not been verified yet. */
export interface Signature {
  format: SignatureFormat;
  signedBytes: Uint8Array;
  signatures: Uint8Array[];
  /** The signature as a Sigstore bundle in JSON. Set only if the signature has a certificate. */
  keyless?: object | undefined;
}

/** An attachment that is not a usable signature, with a description such as "an attestation". */
export interface InvalidSignature {
  invalid: string;
}

/** Only this many of the newest signatures are checked, because each costs one or two requests. */
export const MAX_SIGNATURES = 200;

export function readSmallBlob(
  repository: Repository,
  descriptor: Descriptor,
  limits: Limits,
): Promise<Buffer> {
  checkLimit(limits, "manifest", descriptor.size, "a signature");
  return readBlob(repository, descriptor);
}

const DAMAGE: Reason[] = ["DigestMismatch", "ArtifactNotFound", "UnknownFormat", "LimitExceeded"];

/**
 * Reports a damaged signature as invalid, so that it cannot hide a valid one. Registry errors are thrown, because
 * they say nothing about the signature.
 */
export async function catchInvalidSignature<T>(read: () => Promise<T>): Promise<T | InvalidSignature> {
  try {
    return await read();
  } catch (error) {
    if (error instanceof Failure && DAMAGE.includes(error.reason)) return { invalid: "a damaged signature" };
    throw error;
  }
}
