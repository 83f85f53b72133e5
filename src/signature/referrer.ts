import { createHash, createPublicKey, type KeyObject } from "node:crypto";
import { type Descriptor, MEDIA_TYPES } from "../../schemas/external/oci.ts";
import type { Limits } from "../../schemas/limits.ts";
import { hexOf } from "../base/digest.ts";
import { objectsAt, textAt, tryParseJson, valueAt } from "../base/json.ts";
import { isIndex, parseImageManifest, toRawManifest } from "../oci/manifest.ts";
import { findReferrers, putReferrer } from "../oci/referrers.ts";
import { putMissingBlobs, type Repository, requireManifest, toBlob } from "../oci/repository.ts";
import { signBytes } from "./algorithms.ts";
import {
  catchInvalidSignature,
  type InvalidSignature,
  MAX_SIGNATURES,
  readSmallBlob,
  type Signature,
} from "./signature.ts";

const SIGSTORE_BUNDLE_PREFIX = "application/vnd.dev.sigstore.bundle";
const SIGSTORE_BUNDLE_MEDIA_TYPE = `${SIGSTORE_BUNDLE_PREFIX}.v0.3+json`;
const EMPTY_CONFIG_MEDIA_TYPE = "application/vnd.oci.empty.v1+json";
const MAX_ENVELOPE_SIGNATURES = 16;
const STATEMENT_TYPE = "application/vnd.in-toto+json";
/** Only this predicate counts as a signature. Others, such as an SBOM, describe the artifact but do not approve it. */
const SIGN_PREDICATE = "https://sigstore.dev/cosign/sign/v1";

/** Returns the bytes that DSSE signs (the pre-authentication encoding). */
function encodeForSigning(payload: Uint8Array): Buffer {
  return Buffer.concat([
    Buffer.from(`DSSEv1 ${STATEMENT_TYPE.length} ${STATEMENT_TYPE} ${payload.length} `),
    payload,
  ]);
}

/** Reads cosign 3's format, which stores a Sigstore bundle in a manifest whose subject is the artifact. */
export async function* readSigstoreBundles(
  repository: Repository,
  digest: string,
  limits: Limits,
): AsyncGenerator<Signature | InvalidSignature> {
  const referrers = await catchInvalidSignature(() => findReferrers(repository, digest));
  if ("invalid" in referrers) {
    yield referrers;
    return;
  }
  // Do not filter by the artifactType in the index: cosign 3.0 writes the media type of the empty config there.
  // The newest referrers are listed last, and are tried first.
  for (const referrer of referrers
    .filter((entry) => !isIndex(entry))
    .reverse()
    .slice(0, MAX_SIGNATURES)) {
    const found = await catchInvalidSignature(async () => {
      const { layers } = parseImageManifest(await requireManifest(repository, referrer.digest));
      const layer = layers.find(({ mediaType }) => mediaType.startsWith(SIGSTORE_BUNDLE_PREFIX));
      return layer && toSignature(tryParseJson(await readSmallBlob(repository, layer, limits)), digest);
    });
    if (found) yield found;
  }
}

function toSignature(bundle: unknown, digest: string): Signature | InvalidSignature {
  const envelope = valueAt(bundle, "dsseEnvelope");
  const payload = Buffer.from(textAt(envelope, "payload") ?? "", "base64");
  const statement = tryParseJson(payload);
  if (textAt(envelope, "payloadType") !== STATEMENT_TYPE)
    return { invalid: "a statement that is not a signature" };
  if (textAt(statement, "predicateType") !== SIGN_PREDICATE) return { invalid: "an attestation" };
  if (
    !objectsAt(statement, "subject").some((subject) => textAt(subject, "digest", "sha256") === hexOf(digest))
  ) {
    return { invalid: "a signature of another digest" };
  }
  const material = valueAt(bundle, "verificationMaterial");
  const certificate = valueAt(material, "certificate") ?? valueAt(material, "x509CertificateChain");
  const signatures = objectsAt(envelope, "signatures").slice(0, MAX_ENVELOPE_SIGNATURES);
  return {
    format: "bundle",
    signedBytes: encodeForSigning(payload),
    signatures: signatures.map((signature) => Buffer.from(textAt(signature, "sig") ?? "", "base64")),
    // Rebuild the bundle from the fields that were checked above, so that the verifier sees exactly the same content.
    keyless: certificate
      ? {
          mediaType: textAt(bundle, "mediaType"),
          verificationMaterial: material,
          dsseEnvelope: { payloadType: STATEMENT_TYPE, payload: payload.toString("base64"), signatures },
        }
      : undefined,
  };
}

export async function writeSigstoreBundle(
  repository: Repository,
  subject: Descriptor,
  key: KeyObject,
): Promise<void> {
  const statement = {
    _type: "https://in-toto.io/Statement/v1",
    subject: [{ digest: { sha256: hexOf(subject.digest) } }],
    predicateType: SIGN_PREDICATE,
    predicate: {},
  };
  const payload = Buffer.from(JSON.stringify(statement));
  const hint = createHash("sha256")
    .update(createPublicKey(key).export({ type: "spki", format: "der" }))
    .digest("base64");
  const sig = signBytes(key, encodeForSigning(payload)).toString("base64");
  const bundle = {
    mediaType: SIGSTORE_BUNDLE_MEDIA_TYPE,
    verificationMaterial: { publicKey: { hint } },
    dsseEnvelope: { payload: payload.toString("base64"), payloadType: STATEMENT_TYPE, signatures: [{ sig }] },
  };
  const config = toBlob(EMPTY_CONFIG_MEDIA_TYPE, Buffer.from("{}"));
  const layer = toBlob(SIGSTORE_BUNDLE_MEDIA_TYPE, Buffer.from(JSON.stringify(bundle)));
  await putMissingBlobs(repository, [config, layer]);
  const manifest = toRawManifest({
    schemaVersion: 2,
    mediaType: MEDIA_TYPES.ociManifest,
    artifactType: SIGSTORE_BUNDLE_MEDIA_TYPE,
    config: config.descriptor,
    layers: [layer.descriptor],
    subject,
    annotations: {
      "dev.sigstore.bundle.content": "dsse-envelope",
      "dev.sigstore.bundle.predicateType": SIGN_PREDICATE,
    },
  });
  await putReferrer(repository, subject.digest, manifest);
}
