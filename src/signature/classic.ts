import type { KeyObject } from "node:crypto";
import { type Descriptor, MEDIA_TYPES } from "../../schemas/external/oci.ts";
import type { Limits } from "../../schemas/limits.ts";
import { hexOf } from "../base/digest.ts";
import { numberAt, textAt, tryParseJson } from "../base/json.ts";
import { parseImageManifest, toRawManifest } from "../oci/manifest.ts";
import { appendUnderTag, attachmentTag } from "../oci/referrers.ts";
import { putMissingBlobs, type Repository, toBlob } from "../oci/repository.ts";
import { signBytes } from "./algorithms.ts";
import {
  catchInvalidSignature,
  type InvalidSignature,
  MAX_SIGNATURES,
  readSmallBlob,
  type Signature,
} from "./signature.ts";

const PAYLOAD_TYPE = "application/vnd.dev.cosign.simplesigning.v1+json";
const CLAIM_TYPE = "cosign container image signature";
const SIGNATURE = "dev.cosignproject.cosign/signature";

async function layersUnder(repository: Repository, tag: string): Promise<Descriptor[]> {
  const manifest = await repository.getManifest(tag);
  return manifest ? parseImageManifest(manifest).layers : [];
}

/** Reads cosign's classic format, which stores each signature as a layer under the tag `sha256-HEX.sig`. */
export async function* readClassic(
  repository: Repository,
  digest: string,
  limits: Limits,
): AsyncGenerator<Signature | InvalidSignature> {
  const layers = await catchInvalidSignature(() => layersUnder(repository, attachmentTag(digest, ".sig")));
  if ("invalid" in layers) {
    yield layers;
    return;
  }
  for (const layer of layers
    .filter(({ mediaType }) => mediaType === PAYLOAD_TYPE)
    .reverse()
    .slice(0, MAX_SIGNATURES)) {
    yield await catchInvalidSignature(async (): Promise<Signature | InvalidSignature> => {
      const payload = await readSmallBlob(repository, layer, limits);
      const claim = tryParseJson(payload);
      if (textAt(claim, "critical", "type") !== CLAIM_TYPE)
        return { invalid: "a statement that is not a signature" };
      if (textAt(claim, "critical", "image", "docker-manifest-digest") !== digest)
        return { invalid: "a signature of another digest" };
      const signature = Buffer.from(layer.annotations?.[SIGNATURE] ?? "", "base64");
      return {
        format: "classic",
        signedBytes: payload,
        signatures: [signature],
        keyless: asSigstoreBundle(layer),
      };
    });
  }
}

/**
 * Converts a keyless classic signature to a Sigstore bundle. The layer's annotations hold the certificate and the
 * proof from the transparency log.
 */
function asSigstoreBundle({ annotations, digest }: Descriptor): object | undefined {
  const certificate = annotations?.["dev.sigstore.cosign/certificate"];
  if (!certificate) return undefined;
  const toBase64 = (hex: string): string => Buffer.from(hex, "hex").toString("base64");
  const proof = tryParseJson(annotations["dev.sigstore.cosign/bundle"] ?? "");
  const body = textAt(proof, "Payload", "body");
  const logged = tryParseJson(Buffer.from(body ?? "", "base64"));
  const entry = {
    logIndex: String(numberAt(proof, "Payload", "logIndex")),
    logId: { keyId: toBase64(textAt(proof, "Payload", "logID") ?? "") },
    kindVersion: { kind: textAt(logged, "kind"), version: textAt(logged, "apiVersion") },
    integratedTime: String(numberAt(proof, "Payload", "integratedTime")),
    inclusionPromise: { signedEntryTimestamp: textAt(proof, "SignedEntryTimestamp") },
    canonicalizedBody: body,
  };
  return {
    mediaType: "application/vnd.dev.sigstore.bundle+json;version=0.1",
    verificationMaterial: {
      x509CertificateChain: {
        certificates: [{ rawBytes: certificate.replaceAll(/-----[^-]+-----|\s/g, "") }],
      },
      tlogEntries: body ? [entry] : [],
    },
    messageSignature: {
      messageDigest: { algorithm: "SHA2_256", digest: toBase64(hexOf(digest)) },
      signature: annotations[SIGNATURE],
    },
  };
}

export async function writeClassic(repository: Repository, digest: string, key: KeyObject): Promise<void> {
  const identity = {
    "docker-reference": repository.location.kind === "registry" ? repository.name.replace("oci://", "") : "",
  };
  const payload = Buffer.from(
    JSON.stringify({
      critical: { identity, image: { "docker-manifest-digest": digest }, type: CLAIM_TYPE },
      optional: null,
    }),
  );
  const layer = toBlob(PAYLOAD_TYPE, payload, { [SIGNATURE]: signBytes(key, payload).toString("base64") });
  await putMissingBlobs(repository, [layer]);
  await appendLayers(repository, attachmentTag(digest, ".sig"), [layer.descriptor]);
}

/** Appends layers to the manifest under one of cosign's tags. Their blobs must already exist. */
export function appendLayers(repository: Repository, tag: string, added: Descriptor[]): Promise<void> {
  const keyOf = ({ digest, annotations }: Descriptor): string => digest + (annotations?.[SIGNATURE] ?? "");
  return appendUnderTag(repository, tag, async () => {
    const current = await layersUnder(repository, tag);
    const known = new Set(current.map(keyOf));
    const layers = [...current, ...added.filter((layer) => !known.has(keyOf(layer)))];
    if (layers.length === current.length) return undefined;
    const image = {
      architecture: "",
      os: "",
      config: {},
      rootfs: { type: "layers", diff_ids: layers.map(({ digest }) => digest) },
    };
    const config = toBlob(MEDIA_TYPES.imageConfig, Buffer.from(JSON.stringify(image)));
    await putMissingBlobs(repository, [config]);
    return toRawManifest({
      schemaVersion: 2,
      mediaType: MEDIA_TYPES.ociManifest,
      config: config.descriptor,
      layers,
    });
  });
}
