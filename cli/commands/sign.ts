import type { Command } from "commander";
import { sign } from "../../src/operations/signing.ts";
import { REF_HELP, referenceArgument } from "../flags/arguments.ts";
import { KEY_HELP, type SignatureFormatFlags, signatureFormatOption, signingWith } from "../flags/keys.ts";
import { addRegistryOptions, type RegistryFlags, usingRegistry } from "../flags/registry.ts";
import { type OutputFlags, outputOption, printNote, printResult } from "../output/print.ts";

export function define(command: Command): void {
  command
    .argument("<ref>", REF_HELP, referenceArgument)
    .requiredOption("--key <key>", `the private key: ${KEY_HELP}`)
    .addOption(signatureFormatOption())
    .addOption(outputOption());
  addRegistryOptions(command).action(
    async (ref: string, flags: RegistryFlags & SignatureFormatFlags & OutputFlags & { key: string }) => {
      const signing = await signingWith(flags.key, flags);
      const result = await usingRegistry(flags, (options) => sign(ref, signing, options));
      printNote(
        result.added.length > 0 ? `signed (${result.added.join(" and ")})` : "already signed with this key",
      );
      printResult(flags, result, () => result.reference);
    },
  );
}
