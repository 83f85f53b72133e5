import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { bundleFromJSON } from "@sigstore/bundle";
import { TrustedRoot } from "@sigstore/protobuf-specs";
import { toSignedEntity, toTrustMaterial, type TrustMaterial, Verifier } from "@sigstore/verify";
import { Failure, messageOf } from "../base/failure.ts";
import { tryParseJson } from "../base/json.ts";
import { compilePattern } from "../base/regexp.ts";
import type { Signature } from "./signature.ts";

/** Regular expressions for the signer. They match anywhere in the text unless they are anchored. */
export interface IdentityPattern {
  issuer: string;
  subject: string;
}

export interface Identity {
  issuer: string;
  subject: string;
}

/** Returns the signer's identity, or the reason why the signature is not accepted. */
export type KeylessCheck = (candidate: Signature) => Identity | string;

/**
 * Creates a check that verifies the certificate, its entry in the certificate transparency log, the signature's entry
 * in the transparency log, and the signer's identity.
 */
export async function keylessCheck(
  identities: IdentityPattern[],
  trustedRoot: string | undefined,
): Promise<KeylessCheck> {
  const patterns = identities.map(({ issuer, subject }) => ({
    issuer: compilePattern(issuer, "the issuer"),
    subject: compilePattern(subject, "the subject"),
  }));
  const verifier = new Verifier(trustedRoot === undefined ? await publicTrust() : readTrust(trustedRoot));
  return ({ keyless, signedBytes, format }) => {
    if (!keyless) return "a signature by a key, not by an identity";
    let identity: Identity;
    try {
      const signer = verifier.verify(
        toSignedEntity(bundleFromJSON(keyless), format === "classic" ? Buffer.from(signedBytes) : undefined),
      );
      identity = {
        issuer: signer.identity?.extensions?.issuer ?? "",
        subject: signer.identity?.subjectAlternativeName ?? "",
      };
    } catch (error) {
      return `a keyless signature that is not valid (${messageOf(error)})`;
    }
    const isTrusted = patterns.some(
      ({ issuer, subject }) => issuer(identity.issuer) && subject(identity.subject),
    );
    return isTrusted
      ? identity
      : `a signature by ${identity.subject} of ${identity.issuer}, who is not trusted`;
  };
}

function readTrust(json: string): TrustMaterial {
  try {
    const trust = toTrustMaterial(TrustedRoot.fromJSON(tryParseJson(json.replace(/^\uFEFF/, "")) ?? {}));
    if (trust.certificateAuthorities.length === 0) throw new Error("it names no certificate authority");
    return trust;
  } catch (error) {
    throw new Failure(
      "InvalidKey",
      `the trusted root cannot be used (${messageOf(error)}); provide a Sigstore trusted_root.json`,
    );
  }
}

const PUBLIC_TRUST_TTL_MS = 6 * 3_600_000;
let publicRoot: { trust: Promise<TrustMaterial>; untilMs: number } | undefined;

function publicTrust(): Promise<TrustMaterial> {
  if (!publicRoot || publicRoot.untilMs < Date.now()) {
    publicRoot = { trust: fetchPublicTrust(), untilMs: Date.now() + PUBLIC_TRUST_TTL_MS };
    publicRoot.trust.catch(() => (publicRoot = undefined));
  }
  return publicRoot.trust;
}

/**
 * Fetches the trusted root of the public Sigstore instance with TUF. As in cosign, TUF_MIRROR and TUF_ROOT_JSON
 * select another TUF repository.
 */
async function fetchPublicTrust(): Promise<TrustMaterial> {
  const cachePath = await mkdtemp(join(tmpdir(), "kubebundle-tuf-"));
  try {
    const { getTrustedRoot } = await import("@sigstore/tuf");
    const { TUF_MIRROR: mirrorURL, TUF_ROOT_JSON: rootPath } = process.env;
    return toTrustMaterial(
      await getTrustedRoot({ cachePath, mirrorURL, rootPath, retry: 0, timeout: 10_000 }),
    );
  } catch (error) {
    const remedy = "provide one with --trusted-root or spec.verify.trustedRootSecretRef";
    throw new Failure("InvalidKey", `cannot fetch Sigstore's trusted root (${messageOf(error)}); ${remedy}`, {
      cause: error,
    });
  } finally {
    await rm(cachePath, { recursive: true, force: true });
  }
}
