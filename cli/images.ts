import type { Command } from "commander";
import { failOnErrors } from "../src/manifest/problem.ts";
import { listImages } from "../src/render/images.ts";
import { survey } from "../src/render/survey.ts";
import { addSourceOptions, loadBundle, SOURCE_HELP, type SourceFlags } from "./shared/bundle-source.ts";
import { type OutputFlags, outputOption, printResult, printWarning } from "./shared/output.ts";
import { addRenderOptions, type RenderFlags, renderInputs } from "./shared/render-inputs.ts";

export function define(command: Command): void {
  command.argument("<source>", SOURCE_HELP).addOption(outputOption());
  addSourceOptions(addRenderOptions(command)).action(
    async (source: string, flags: SourceFlags & RenderFlags & OutputFlags) => {
      const found = survey(await loadBundle(source, flags), await renderInputs(flags), flags.limit);
      failOnErrors(found.problems);
      const { images, unsettled, warnings } = listImages(found);
      const gaps = [...unsettled, ...warnings];
      gaps.forEach(printWarning);
      printResult(flags, { images, warnings: gaps }, () => images.join("\n"));
    },
  );
}
