import type { Command } from "commander";
import { writeYaml } from "../../src/manifest/yaml/write.ts";
import { copy } from "../../src/operations/copy.ts";
import { collectPairs, REF_HELP, referenceArgument } from "../flags/arguments.ts";
import { addRegistryOptions, type RegistryFlags, usingRegistry } from "../flags/registry.ts";
import { addRenderOptions, readRenderInputs, type RenderFlags } from "../flags/render.ts";
import { UsageError } from "../flags/usage-error.ts";
import { type OutputFlags, outputOption, printNote, printResult, printWarning } from "../output/print.ts";

interface Flags extends RegistryFlags, RenderFlags, OutputFlags {
  force?: boolean;
  withImages?: boolean;
  imageMirror?: [string, string][];
}

export function define(command: Command): void {
  command
    .argument("<from>", `the artifact to copy: ${REF_HELP}`, referenceArgument)
    .argument(
      "<to>",
      "the destination, in the same form; without a tag, the source's tag is used",
      referenceArgument,
    )
    .option("--force", "allow an existing version tag to be moved to different content")
    .addOption(outputOption())
    .optionsGroup("Images:")
    .option("--with-images", "also copy the container images that the bundle uses")
    .option(
      "--image-mirror <from=to>",
      "where to copy images, as a source prefix and a mirror prefix, such as quay.io=mirror.site/quay (repeatable)",
      collectPairs,
    );
  addRegistryOptions(addRenderOptions(command).optionsGroup("Options:")).action(
    async (from: string, to: string, flags: Flags) => {
      const { withImages, imageMirror, set, setFile, part, path, substitution } = flags;
      if (!withImages && (imageMirror ?? set ?? setFile ?? part ?? path ?? substitution))
        throw new UsageError(
          "--image-mirror, --set, --set-file, --part, --path and --substitution need --with-images",
        );
      if (imageMirror && to.startsWith("oci-layout:"))
        throw new UsageError(
          "images keep their names in an OCI layout; use --image-mirror when you copy from the layout to a registry",
        );
      const mirrors = (imageMirror ?? []).map(([source, target]) => ({ from: source, to: target }));
      const inputs = withImages ? { ...(await readRenderInputs(flags)), mirrors } : undefined;

      const result = await usingRegistry(flags, (options) =>
        copy(from, to, { ...options, force: flags.force, withImages: inputs }),
      );
      result.warnings.forEach(printWarning);
      for (const image of result.images) printNote(`copied ${image.from} to ${image.to}`);
      if (result.imageMirrors.length > 0)
        printNote(writeYaml([{ imageMirrors: result.imageMirrors }]).trimEnd());
      printResult(flags, result, () => result.reference);
    },
  );
}
