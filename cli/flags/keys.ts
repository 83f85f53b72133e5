import { type Command, Option } from "commander";
import { readWholeFile } from "../../src/base/disk.ts";
import { Failure } from "../../src/base/failure.ts";
import type { Signing } from "../../src/operations/signing.ts";
import type { SignatureFormat } from "../../src/signature/algorithms.ts";
import { needsPassword } from "../../src/signature/keys.ts";
import type { Trust } from "../../src/signature/verify.ts";
import { ask } from "../output/prompt.ts";
import { collect } from "./arguments.ts";
import { UsageError } from "./usage-error.ts";

export const KEY_HELP = "a file, or env://NAME";

export interface SignatureFormatFlags {
  signatureFormat?: SignatureFormat;
}

export function signatureFormatOption(): Option {
  return new Option(
    "--signature-format <format>",
    "write the signature in only this cosign format (default: both)",
  ).choices(["classic", "bundle"]);
}

async function readKey(source: string): Promise<string> {
  // Otherwise the error for a missing file would print the key into the CI log.
  if (source.includes("-----BEGIN")) throw new UsageError(`a key is given as ${KEY_HELP}, not as its text`);
  if (!source.startsWith("env://")) return (await readWholeFile(source)).toString();
  const pem = process.env[source.slice("env://".length)];
  if (!pem) throw new Failure("InvalidKey", `the environment variable that ${source} names is not set`);
  return pem;
}

export async function signingWith(
  source: string,
  { signatureFormat }: SignatureFormatFlags,
): Promise<Signing> {
  const key = await readKey(source);
  const password =
    process.env.COSIGN_PASSWORD ??
    (needsPassword(key) ? await ask("Password of the key: ", { hidden: true }) : undefined);
  return { key, password, formats: signatureFormat && [signatureFormat] };
}

export interface TrustFlags {
  key?: string[];
  certificateIdentity?: string;
  certificateIdentityRegexp?: string;
  certificateOidcIssuer?: string;
  certificateOidcIssuerRegexp?: string;
  trustedRoot?: string;
}

export function addTrustOptions(command: Command): Command {
  return command
    .optionsGroup("Verification:")
    .option("--key <key>", `trust this public key: ${KEY_HELP} (repeatable)`, collect)
    .option("--certificate-identity <subject>", "trust keyless signatures whose certificate has this subject")
    .addOption(
      new Option(
        "--certificate-identity-regexp <pattern>",
        "like --certificate-identity, but a regular expression",
      ).conflicts("certificateIdentity"),
    )
    .option(
      "--certificate-oidc-issuer <issuer>",
      "the OIDC issuer that the certificate of a keyless signature must have",
    )
    .addOption(
      new Option(
        "--certificate-oidc-issuer-regexp <pattern>",
        "like --certificate-oidc-issuer, but a regular expression",
      ).conflicts("certificateOidcIssuer"),
    )
    .option(
      "--trusted-root <file>",
      "a Sigstore trusted_root.json (default: the root of the public Sigstore instance)",
    )
    .optionsGroup("Options:");
}

/**
 * Returns undefined if no flag asks for verification. A flag with an empty value, such as from an unset CI
 * variable, never turns verification off.
 */
export async function trustFrom(flags: TrustFlags): Promise<Trust | undefined> {
  const exactly = (text: string | undefined): string | undefined =>
    text && `^${text.replaceAll(/[\\.+*?()|[\]{}^$]/g, "\\$&")}$`;
  const subject = flags.certificateIdentityRegexp ?? exactly(flags.certificateIdentity);
  const issuer = flags.certificateOidcIssuerRegexp ?? exactly(flags.certificateOidcIssuer);
  const isKeyless = (subject ?? issuer ?? flags.trustedRoot) !== undefined;
  if (flags.key && isKeyless) throw new UsageError("verify either with --key or with an identity, not both");
  if (flags.key)
    return {
      keys: Object.fromEntries(
        await Promise.all(flags.key.map(async (source) => [source, await readKey(source)] as const)),
      ),
    };
  if (!isKeyless) return undefined;
  if (!subject || !issuer)
    throw new UsageError(
      "keyless verification needs both --certificate-identity and --certificate-oidc-issuer",
    );
  const trustedRoot =
    flags.trustedRoot === undefined ? undefined : (await readWholeFile(flags.trustedRoot)).toString();
  return { identities: [{ subject, issuer }], trustedRoot };
}
