import type { Command } from "commander";
import { verify } from "../../src/operations/signing.ts";
import { describeSigner } from "../../src/signature/verify.ts";
import { REF_HELP, referenceArgument } from "../flags/arguments.ts";
import { addTrustOptions, type TrustFlags, trustFrom } from "../flags/keys.ts";
import { addRegistryOptions, type RegistryFlags, usingRegistry } from "../flags/registry.ts";
import { UsageError } from "../flags/usage-error.ts";
import { type OutputFlags, outputOption, printNote, printResult } from "../output/print.ts";

export function define(command: Command): void {
  command.argument("<ref>", REF_HELP, referenceArgument).addOption(outputOption());
  addRegistryOptions(addTrustOptions(command)).action(
    async (ref: string, flags: RegistryFlags & TrustFlags & OutputFlags) => {
      const trust = await trustFrom(flags);
      if (!trust)
        throw new UsageError(
          "specify the trusted signer: --key, or --certificate-identity with --certificate-oidc-issuer",
        );
      const result = await usingRegistry(flags, (options) => verify(ref, trust, options));
      printNote(`signed by ${describeSigner(result.signature)}`);
      printResult(flags, result, () => result.reference);
    },
  );
}
