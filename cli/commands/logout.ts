import type { Command } from "commander";
import { eraseCredentials } from "../../src/oci/auth/keychain.ts";
import { hostArgument } from "../flags/arguments.ts";
import { type OutputFlags, outputOption, printResult } from "../output/print.ts";

export function define(command: Command): void {
  command
    .argument("<host>", "the registry's host", hostArgument)
    .addOption(outputOption())
    .action(async (host: string, flags: OutputFlags) => {
      const removed = await eraseCredentials(host);
      printResult(flags, { host, removed }, () =>
        removed ? `logged out of ${host}` : `there was no login for ${host}`,
      );
    });
}
