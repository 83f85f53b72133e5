import type { Command } from "commander";
import { writeYaml } from "../../src/manifest/yaml/write.ts";
import { copy } from "../../src/operations/copy.ts";
import { collectPairs, REF_HELP, referenceArgument } from "../flags/arguments.ts";
import { addRegistryOptions, type RegistryFlags, usingRegistry } from "../flags/registry.ts";
import { addRenderOptions, type RenderFlags, renderInputs } from "../flags/render.ts";
import { UsageError } from "../flags/usage-error.ts";
import { type OutputFlags, outputOption, printNote, printResult, printWarning } from "../output/print.ts";

interface Flags extends RegistryFlags, RenderFlags, OutputFlags {
  force?: boolean;
  withImages?: boolean;
  imageMirror?: [string, string][];
}

export function define(command: Command): void {
  command
    .argument("<from>", REF_HELP, referenceArgument)
    .argument("<to>", "the same; without a tag it keeps the source's", referenceArgument)
    .option("--force", "let a tag that is a version move to other content")
    .addOption(outputOption())
    .optionsGroup("Images:")
    .option("--with-images", "also copy the container images that the bundle names")
    .option(
      "--image-mirror <from=to>",
      "where images go, as in quay.io=mirror.site/quay (repeatable)",
      collectPairs,
    );
  addRegistryOptions(addRenderOptions(command).optionsGroup("Options:")).action(
    async (from: string, to: string, flags: Flags) => {
      const { withImages, imageMirror, set, setFile, part, path, substitution } = flags;
      if (!withImages && (imageMirror ?? set ?? setFile ?? part ?? path ?? substitution))
        throw new UsageError("the flags that choose images need --with-images");
      if (imageMirror && to.startsWith("oci-layout:"))
        throw new UsageError(
          "in a layout images keep their names; give --image-mirror when you copy from it to a registry",
        );
      const mirrors = (imageMirror ?? []).map(([source, target]) => ({ from: source, to: target }));
      const inputs = withImages ? { ...(await renderInputs(flags)), mirrors } : undefined;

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
