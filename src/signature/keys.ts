import {
  createPrivateKey,
  createPublicKey,
  generateKeyPairSync,
  type KeyObject,
  randomBytes,
  scrypt,
} from "node:crypto";
import { xsalsa20poly1305 } from "@noble/ciphers/salsa.js";
import * as z from "zod";
import { Failure } from "../base/failure.ts";
import { tryParseJson } from "../base/json.ts";

const ENCRYPTED = /-----BEGIN ENCRYPTED (?:SIGSTORE|COSIGN) PRIVATE KEY-----([^-]*)-----END/;
const KEY_TYPES = ["ec", "rsa", "ed25519"];

/** The JSON inside cosign's encrypted PEM file. The scrypt limits keep a key file from using all memory. */
const Envelope = z.object({
  kdf: z.object({
    name: z.literal("scrypt"),
    params: z.object({ N: z.int().max(2 ** 18), r: z.int().max(8), p: z.int().max(4) }),
    salt: z.base64(),
  }),
  cipher: z.object({ name: z.literal("nacl/secretbox"), nonce: z.base64() }),
  ciphertext: z.base64(),
});
type Envelope = z.infer<typeof Envelope>;

function cipherFor(
  { kdf, cipher }: Omit<Envelope, "ciphertext">,
  password: string,
): Promise<ReturnType<typeof xsalsa20poly1305>> {
  return new Promise<Buffer>((resolve, reject) => {
    scrypt(
      password,
      Buffer.from(kdf.salt, "base64"),
      32,
      { ...kdf.params, maxmem: 512 * 1024 * 1024 },
      (error, key) => (error ? reject(error) : resolve(key)),
    );
  }).then((key) => xsalsa20poly1305(key, Buffer.from(cipher.nonce, "base64")));
}

/** Generates an ECDSA P-256 key pair in the file formats that cosign writes. */
export async function generateKeys(password: string): Promise<{ privateKey: string; publicKey: string }> {
  const pair = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const settings: Omit<Envelope, "ciphertext"> = {
    kdf: { name: "scrypt", params: { N: 65_536, r: 8, p: 1 }, salt: randomBytes(32).toString("base64") },
    cipher: { name: "nacl/secretbox", nonce: randomBytes(24).toString("base64") },
  };
  const sealed = (await cipherFor(settings, password)).encrypt(
    pair.privateKey.export({ type: "pkcs8", format: "der" }),
  );
  const body = Buffer.from(
    JSON.stringify({ ...settings, ciphertext: Buffer.from(sealed).toString("base64") }),
  ).toString("base64");
  const label = "ENCRYPTED SIGSTORE PRIVATE KEY";
  return {
    privateKey: `-----BEGIN ${label}-----\n${body.replaceAll(/.{1,64}/g, "$&\n")}-----END ${label}-----\n`,
    publicKey: pair.publicKey.export({ type: "spki", format: "pem" }).toString(),
  };
}

export function needsPassword(pem: string): boolean {
  return /BEGIN ENCRYPTED|Proc-Type: 4,ENCRYPTED/.test(pem);
}

/** Reads a cosign private key, or a PEM key in a format that OpenSSL writes. */
export async function readPrivateKey(pem: string, password = ""): Promise<KeyObject> {
  let key: KeyObject;
  try {
    const wrapped = ENCRYPTED.exec(pem)?.[1];
    const envelope =
      wrapped === undefined ? undefined : Envelope.parse(tryParseJson(Buffer.from(wrapped, "base64")));
    const der =
      envelope && (await cipherFor(envelope, password)).decrypt(Buffer.from(envelope.ciphertext, "base64"));
    key = createPrivateKey(
      der
        ? { key: Buffer.from(der), format: "der", type: "pkcs8" }
        : { key: normalizePem(pem), passphrase: password },
    );
  } catch (cause) {
    const problem = needsPassword(pem)
      ? "cannot be decrypted; set its password in COSIGN_PASSWORD"
      : "is not a PEM private key; name the .key file, or create one with bundle keygen";
    throw new Failure("InvalidKey", `the signing key ${problem}`, { cause });
  }
  return requireSupported(key, "the signing key");
}

/** Reads all public keys in a PEM file. */
export function readPublicKeys(pem: string, name: string): KeyObject[] {
  const blocks =
    normalizePem(pem).match(/-----BEGIN (?:RSA )?PUBLIC KEY-----[^-]*-----END (?:RSA )?PUBLIC KEY-----/g) ??
    [];
  let keys: KeyObject[];
  try {
    keys = blocks.map((block) => createPublicKey(block));
  } catch {
    keys = [];
  }
  if (keys.length === 0)
    throw new Failure("InvalidKey", `${name} is not a PEM public key; use the .pub file of the pair`);
  return keys.map((key) => requireSupported(key, name));
}

/** Repairs PEM text that was indented in YAML, or whose line breaks were escaped in a CI variable. */
function normalizePem(pem: string): string {
  return pem.replaceAll(/^[\uFEFF \t]+/gm, "").replaceAll("\\n", "\n");
}

function requireSupported(key: KeyObject, name: string): KeyObject {
  const { asymmetricKeyType: type = "", asymmetricKeyDetails: details } = key;
  if (KEY_TYPES.includes(type) && (details?.modulusLength ?? Infinity) >= 2048) return key;
  throw new Failure(
    "InvalidKey",
    `${name} is of a type that cosign does not use; use ECDSA, Ed25519, or RSA of 2048 bits or more`,
  );
}
