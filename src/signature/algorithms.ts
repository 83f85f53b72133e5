import { type KeyObject, sign, verify } from "node:crypto";

export type SignatureFormat = "classic" | "bundle";

const HASH_OF_CURVE: Record<string, string | undefined> = { secp384r1: "sha384", secp521r1: "sha512" };

function curveHash(key: KeyObject): string {
  return HASH_OF_CURVE[key.asymmetricKeyDetails?.namedCurve ?? ""] ?? "sha256";
}

/** Signs as cosign expects: with a key, cosign verifies with SHA-256 for every curve. */
export function signBytes(key: KeyObject, bytes: Uint8Array): Buffer {
  return sign(key.asymmetricKeyType === "ed25519" ? null : "sha256", bytes, key);
}

/** Verifies a signature with each algorithm that some version of cosign uses for this type of key. */
export async function isSignedBy(key: KeyObject, bytes: Uint8Array, signature: Uint8Array): Promise<boolean> {
  try {
    if (key.asymmetricKeyType !== "ed25519")
      return [...new Set(["sha256", curveHash(key)])].some((hash) => verify(hash, bytes, key, signature));
    if (verify(null, bytes, key, signature)) return true;
    // Node has no Ed25519ph.
    const { ed25519ph } = await import("@noble/curves/ed25519.js");
    return ed25519ph.verify(
      signature,
      bytes,
      Buffer.from(key.export({ format: "jwk" }).x ?? "", "base64url"),
    );
  } catch {
    return false;
  }
}
