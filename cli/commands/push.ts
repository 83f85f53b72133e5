import { type Command, Option } from "commander";
import { plural } from "../../src/base/failure.ts";
import { formatBytes } from "../../src/base/limits.ts";
import { push } from "../../src/operations/push.ts";
import { collectPairs, REF_HELP, referenceArgument, tagArgument } from "../flags/arguments.ts";
import { addPathOptions, PATH_HELP, type PathFlags, readPathArgument, STDIN } from "../flags/input.ts";
import { KEY_HELP, type SignatureFormatFlags, signatureFormatOption, signingWith } from "../flags/keys.ts";
import { addRegistryOptions, type RegistryFlags, usingRegistry } from "../flags/registry.ts";
import { UsageError } from "../flags/usage-error.ts";
import {
  type OutputFlags,
  outputOption,
  printExcluded,
  printNote,
  printResult,
  printWarning,
} from "../output/print.ts";

interface Flags extends RegistryFlags, PathFlags, SignatureFormatFlags, OutputFlags {
  sign?: string;
  tag?: string[];
  source?: string;
  revision?: string;
  annotation?: [string, string][];
  format: "kubebundle" | "image";
  lint: boolean;
  force?: boolean;
}

export function define(command: Command): void {
  command
    .argument("<path>", PATH_HELP)
    .argument("<ref>", REF_HELP, referenceArgument)
    .option("-t, --tag <tag>", "also give the artifact this tag (repeatable)", tagArgument)
    .option("--source <url>", "record the URL of the files' source, such as a Git repository")
    .option("--revision <revision>", "record the revision of that source, such as a Git commit")
    .option(
      "-a, --annotation <key=value>",
      "add an annotation to the OCI manifest (repeatable)",
      collectPairs,
    )
    .addOption(
      new Option(
        "--format <format>",
        "the artifact's format; image uses the standard container image media types",
      )
        .choices(["kubebundle", "image"])
        .default("kubebundle"),
    )
    .option("--sign <key>", `sign the artifact with this private key before any tag is moved: ${KEY_HELP}`)
    .addOption(signatureFormatOption())
    .option("--no-lint", "push without running lint")
    .option("--force", "allow an existing version tag to be moved to different content")
    .addOption(outputOption());
  addRegistryOptions(addPathOptions(command)).action(async (path: string, ref: string, flags: Flags) => {
    if (path === STDIN && flags.passwordStdin)
      throw new UsageError(
        "stdin cannot provide both the manifests and the password; put the password in KUBEBUNDLE_PASSWORD",
      );
    if (flags.signatureFormat && flags.sign === undefined)
      throw new UsageError("--signature-format needs --sign");
    const sign = flags.sign === undefined ? undefined : await signingWith(flags.sign, flags);
    const input = await readPathArgument(path, flags.limit);
    const annotations = Object.fromEntries(flags.annotation ?? []);
    const result = await usingRegistry(flags, (options) =>
      push(input, ref, { ...flags, ...options, tags: flags.tag, annotations, sign }),
    );
    printExcluded(result.leftOut);
    result.warnings.forEach(printWarning);
    const summary = `${plural(result.files, "file")} (${formatBytes(result.size)})`;
    printNote(result.changed ? `pushed ${summary}` : `already in the repository: ${summary}`);
    printResult(flags, result, () => result.reference);
  });
}
