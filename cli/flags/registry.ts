import type { Command } from "commander";
import { readWholeFile } from "../../src/base/disk.ts";
import { parseHost } from "../../src/oci/reference.ts";
import type { RegistryOptions } from "../../src/operations/options.ts";
import { printWarning } from "../output/print.ts";
import { withProgress } from "../output/progress.ts";
import { collect, type LimitFlags, limitOption } from "./arguments.ts";
import { readStdin } from "./input.ts";
import { UsageError } from "./usage-error.ts";

export interface RegistryFlags extends LimitFlags {
  insecure?: boolean;
  insecureHost?: string[];
  allowLinkLocal?: boolean;
  username?: string;
  passwordStdin?: boolean;
  caFile?: string;
  certFile?: string;
  keyFile?: string;
}

export function addRegistryOptions(command: Command): Command {
  return command
    .addOption(limitOption())
    .optionsGroup("Registry:")
    .option("--insecure", "use plain HTTP for all registries named in this command")
    .option("--insecure-host <host>", "use plain HTTP for this registry only (repeatable)", collect)
    .option(
      "-u, --username <name>",
      "log in as this user (default: $KUBEBUNDLE_USERNAME, then Docker's stored login)",
    )
    .option("--password-stdin", "read the password or token from stdin (default: $KUBEBUNDLE_PASSWORD)")
    .option("--allow-link-local", "allow connections to link-local addresses")
    .option("--ca-file <file>", "also trust the certificate authority in this file")
    .option("--cert-file <file>", "the TLS client certificate for the registry")
    .option("--key-file <file>", "the private key of the client certificate")
    .optionsGroup("Options:");
}

export async function registryOptions(flags: RegistryFlags): Promise<RegistryOptions> {
  if (flags.insecure && flags.insecureHost)
    throw new UsageError("pass either --insecure or --insecure-host, not both");
  const read = async (path: string | undefined): Promise<string | undefined> =>
    path && (await readWholeFile(path)).toString();
  return {
    limits: flags.limit,
    allowLinkLocal: flags.allowLinkLocal,
    insecure: flags.insecureHost ?? flags.insecure,
    credentials: await givenCredentials(flags),
    tls: { ca: await read(flags.caFile), cert: await read(flags.certFile), key: await read(flags.keyFile) },
  };
}

export async function usingRegistry<T>(
  flags: RegistryFlags,
  work: (options: RegistryOptions) => Promise<T>,
): Promise<T> {
  const options = await registryOptions(flags);
  return withProgress((onTransfer) => work({ ...options, onTransfer }));
}

/**
 * If KUBEBUNDLE_REGISTRY is set, a password from the environment is sent only to that registry, even if the
 * user name comes from a flag.
 */
async function givenCredentials(flags: RegistryFlags): Promise<RegistryOptions["credentials"]> {
  const { KUBEBUNDLE_USERNAME, KUBEBUNDLE_PASSWORD, KUBEBUNDLE_REGISTRY } = process.env;
  const username = flags.username ?? KUBEBUNDLE_USERNAME;
  const password = flags.passwordStdin
    ? (await readStdin(flags.limit)).toString().replace(/\r?\n$/, "")
    : KUBEBUNDLE_PASSWORD;
  if (username && password) {
    return {
      username,
      password,
      host: flags.passwordStdin || !KUBEBUNDLE_REGISTRY ? undefined : parseHost(KUBEBUNDLE_REGISTRY),
    };
  }
  const problem =
    "a login needs a user (--username, KUBEBUNDLE_USERNAME) and a password (--password-stdin, KUBEBUNDLE_PASSWORD)";
  if (flags.username ?? flags.passwordStdin) throw new UsageError(problem);
  // A CI job in a fork has the user name but not the secret, and may need neither.
  if (username || password) printWarning(`${problem}; continuing without these credentials`);
  return undefined;
}
