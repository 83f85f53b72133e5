import type { Reason } from "../../schemas/api/reasons.ts";
import type { Descriptor } from "../../schemas/external/oci.ts";
import type { Limits } from "../../schemas/limits.ts";
import { Failure } from "../base/failure.ts";
import { checkLimit } from "../base/limits.ts";
import { readBlob, type Repository } from "../oci/repository.ts";
import type { SignatureFormat } from "./algorithms.ts";

/** A signature whose statement is about the right digest. Who made it is not yet known. */
export interface Signature {
  format: SignatureFormat;
  signedBytes: Uint8Array;
  signatures: Uint8Array[];
  /** The same as a Sigstore bundle in JSON, if it comes with a certificate. */
  keyless?: object | undefined;
}

/** Something that lies where signatures do and is none, such as "an attestation". */
export interface InvalidSignature {
  dismissed: string;
}

/** Each one costs a request or two, so the newest are tried and no more. */
export const MAX_CANDIDATES = 200;

export function readSmallBlob(
  repository: Repository,
  descriptor: Descriptor,
  limits: Limits,
): Promise<Buffer> {
  checkLimit(limits, "manifest", descriptor.size, "a signature");
  return readBlob(repository, descriptor);
}

const DAMAGE: Reason[] = ["DigestMismatch", "ArtifactNotFound", "UnknownFormat", "LimitExceeded"];

/** One damaged signature must not hide a good one. An error of the registry is no verdict, and is thrown. */
export async function unlessDamaged<T>(read: () => Promise<T>): Promise<T | InvalidSignature> {
  try {
    return await read();
  } catch (error) {
    if (error instanceof Failure && DAMAGE.includes(error.reason))
      return { dismissed: "a damaged signature" };
    throw error;
  }
}
