import { createHash, generateKeyPairSync, sign } from "node:crypto";
import { initializeCA, initializeTLog } from "@sigstore/mock";
import { describeManifest } from "../../src/oci/manifest.ts";
import { attachmentTag, putReferrer } from "../../src/oci/referrers.ts";
import { pushRaw, withRepository } from "./artifacts.ts";

export function keyPair(type = "ec", options = { namedCurve: "P-256" }) {
  const pair = generateKeyPairSync(type, options);
  return {
    key: pair.privateKey.export({ type: "pkcs8", format: "pem" }),
    pub: pair.publicKey.export({ type: "spki", format: "pem" }),
  };
}

const sha256 = (bytes) => createHash("sha256").update(bytes);
const base64 = (bytes) => Buffer.from(bytes).toString("base64");
const newPair = () => generateKeyPairSync("ec", { namedCurve: "P-256" });

/** Issues the timestamps of RFC 6962, section 3.2. Those of Sigstore's own mock come out malformed. */
function mockCertificateLog() {
  const pair = newPair();
  const publicKey = pair.publicKey.export({ type: "spki", format: "der" });
  const number = (value, bytes) => Buffer.from(value.toString(16).padStart(2 * bytes, "0"), "hex");
  const sized = (content, bytes) => Buffer.concat([number(content.length, bytes), content]);
  const log = (precertificate, issuerId) => {
    const der = Buffer.from(precertificate);
    const toBeSigned = der.subarray(4, 8 + der.readUInt16BE(6));
    const time = number(Date.now(), 8);
    const noExtensions = number(0, 2);
    const signed = Buffer.concat([
      number(0, 2),
      time,
      number(1, 2),
      Buffer.from(issuerId),
      sized(toBeSigned, 3),
      noExtensions,
    ]);
    const signature = Buffer.concat([number(0x0403, 2), sized(sign("sha256", signed, pair.privateKey), 2)]);
    return sized(Buffer.concat([number(0, 1), sha256(publicKey).digest(), time, noExtensions, signature]), 2);
  };
  return { publicKey, log };
}

/** Sigstore's own mocks of Fulcio and Rekor, which sign as keyless cosign does. Nothing listens. */
export async function mockAuthority() {
  const certificateLog = mockCertificateLog();
  const ca = await initializeCA(newPair(), certificateLog);
  const log = await initializeTLog("https://rekor.invalid", newPair());
  const validFor = { start: "2020-01-01T00:00:00Z" };
  const logOf = (key) => ({
    baseUrl: "https://rekor.invalid",
    hashAlgorithm: "SHA2_256",
    publicKey: { rawBytes: base64(key), keyDetails: "PKIX_ECDSA_P256_SHA_256", validFor },
    logId: { keyId: sha256(key).digest("base64") },
  });
  const trustedRoot = JSON.stringify({
    mediaType: "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
    certificateAuthorities: [
      { certChain: { certificates: [{ rawBytes: base64(ca.rootCertificate) }] }, validFor },
    ],
    tlogs: [logOf(log.publicKey)],
    ctlogs: [logOf(certificateLog.publicKey)],
  });

  async function signAs(repositoryRef, digest, { subject, issuer, format, logged = true }) {
    const pair = newPair();
    const extensions = [{ oid: "1.3.6.1.4.1.57264.1.1", value: issuer, legacy: true }];
    const der = await ca.issueCertificate({
      publicKey: pair.publicKey.export({ type: "spki", format: "der" }),
      subjectAltName: subject,
      extensions,
    });
    const pem = `-----BEGIN CERTIFICATE-----\n${base64(der)}\n-----END CERTIFICATE-----\n`;
    const record = async (kind, spec) => Object.values(await log.log({ apiVersion: "0.0.1", kind, spec }))[0];
    const hash = (bytes) => ({ algorithm: "sha256", value: sha256(bytes).digest("hex") });

    if (format === "classic") {
      const bytes = JSON.stringify({
        critical: { image: { "docker-manifest-digest": digest }, type: "cosign container image signature" },
      });
      const content = base64(sign("sha256", bytes, pair.privateKey));
      const { verification, ...Payload } = await record("hashedrekord", {
        data: { hash: hash(bytes) },
        signature: { content, publicKey: { content: base64(pem) } },
      });
      const proof = JSON.stringify({ SignedEntryTimestamp: verification.signedEntryTimestamp, Payload });
      const annotations = {
        "dev.cosignproject.cosign/signature": content,
        "dev.sigstore.cosign/certificate": pem,
        ...(logged && { "dev.sigstore.cosign/bundle": proof }),
      };
      return pushRaw(`${repositoryRef}:${attachmentTag(digest, ".sig")}`, [
        { mediaType: "application/vnd.dev.cosign.simplesigning.v1+json", bytes, annotations },
      ]);
    }

    const payloadType = "application/vnd.in-toto+json";
    const payload = JSON.stringify({
      subject: [{ digest: { sha256: digest.slice(7) } }],
      predicateType: "https://sigstore.dev/cosign/sign/v1",
    });
    const sig = base64(
      sign(
        "sha256",
        `DSSEv1 ${payloadType.length} ${payloadType} ${payload.length} ${payload}`,
        pair.privateKey,
      ),
    );
    const { body, integratedTime, logID, logIndex, verification } = await record("dsse", {
      payloadHash: hash(payload),
      signatures: [{ signature: sig, verifier: base64(pem) }],
    });
    const { rootHash, checkpoint, treeSize } = verification.inclusionProof;
    const entry = {
      logIndex,
      logId: { keyId: base64(Buffer.from(logID, "hex")) },
      kindVersion: { kind: "dsse", version: "0.0.1" },
      integratedTime,
      inclusionPromise: { signedEntryTimestamp: verification.signedEntryTimestamp },
      inclusionProof: {
        logIndex: 0,
        treeSize,
        rootHash: base64(Buffer.from(rootHash, "hex")),
        hashes: [],
        checkpoint: { envelope: checkpoint },
      },
      canonicalizedBody: body,
    };
    const mediaType = "application/vnd.dev.sigstore.bundle.v0.3+json";
    const verificationMaterial = {
      certificate: { rawBytes: base64(der) },
      tlogEntries: logged ? [entry] : [],
    };
    const bytes = JSON.stringify({
      mediaType,
      verificationMaterial,
      dsseEnvelope: { payload: base64(payload), payloadType, signatures: [{ sig }] },
    });
    return withRepository(repositoryRef, async (repository) => {
      const referrer = await pushRaw(repositoryRef, [{ mediaType, bytes }], {
        subject: describeManifest(await repository.getManifest(digest)),
      });
      await putReferrer(repository, digest, referrer);
    });
  }
  return { trustedRoot, signAs };
}
