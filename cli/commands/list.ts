import type { Command } from "commander";
import { parseReference } from "../../src/oci/reference.ts";
import { listReleases } from "../../src/operations/inspect.ts";
import { referenceArgument } from "../flags/arguments.ts";
import { addRegistryOptions, type RegistryFlags, usingRegistry } from "../flags/registry.ts";
import { UsageError } from "../flags/usage-error.ts";
import { formatTable, type OutputFlags, outputOption, printResult } from "../output/print.ts";

export function define(command: Command): void {
  command
    .argument("<repository>", "oci://HOST/REPO, or oci-layout:DIR", referenceArgument)
    .addOption(outputOption());
  addRegistryOptions(command).action(async (ref: string, flags: RegistryFlags & OutputFlags) => {
    const { tag, digest } = parseReference(ref);
    if (tag ?? digest)
      throw new UsageError("list takes a repository with no tag or digest; use inspect for one artifact");
    const tags = await usingRegistry(flags, (options) => listReleases(ref, options));
    printResult(flags, { tags }, () =>
      formatTable([["TAG", "DIGEST"], ...tags.map((release) => [release.tag, release.digest])]),
    );
  });
}
