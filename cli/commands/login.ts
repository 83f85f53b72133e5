import type { Command } from "commander";
import { fromLogin } from "../../src/oci/auth/credentials.ts";
import { storeCredentials } from "../../src/oci/auth/keychain.ts";
import { CLI_RETRY, OciClient } from "../../src/oci/client.ts";
import { hostArgument } from "../flags/arguments.ts";
import { addRegistryOptions, type RegistryFlags, registryOptions } from "../flags/registry.ts";
import { UsageError } from "../flags/usage-error.ts";
import { type OutputFlags, outputOption, printResult } from "../output/print.ts";
import { ask } from "../output/prompt.ts";

export function define(command: Command): void {
  command
    .description(
      "Check credentials against a registry, and store them in Docker's credential store. On a terminal, missing credentials are prompted for.",
    )
    .argument("<host>", "the registry's host", hostArgument)
    .addOption(outputOption());
  addRegistryOptions(command).action(async (host: string, flags: RegistryFlags & OutputFlags) => {
    const isGiven = flags.passwordStdin ?? process.env.KUBEBUNDLE_PASSWORD;
    const { credentials: given, tls } = await registryOptions(isGiven ? flags : { ...flags, username: "" });
    const credentials = (given?.host ?? host) === host ? given : undefined;
    const username =
      credentials?.username ?? flags.username ?? process.env.KUBEBUNDLE_USERNAME ?? (await ask("Username: "));
    const password = credentials?.password ?? (username && (await ask("Password: ", { hidden: true })));
    if (!username || !password)
      throw new UsageError(
        "pass --username, and the password with --password-stdin or in KUBEBUNDLE_PASSWORD",
      );

    const insecure = flags.insecure ?? flags.insecureHost?.includes(host);
    await new OciClient(flags.limit, CLI_RETRY, flags).checkLogin(host, {
      insecure,
      tls,
      credentials: () => Promise.resolve(fromLogin(username, password)),
    });
    const storedIn = await storeCredentials(host, username, password);
    printResult(
      flags,
      { host, username, storedIn },
      () => `logged in to ${host}; the credentials are in ${storedIn}`,
    );
  });
}
