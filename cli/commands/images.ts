import type { Command } from "commander";
import { Failure } from "../../src/base/failure.ts";
import { failOnErrors } from "../../src/manifest/problem.ts";
import { listImages } from "../../src/render/images.ts";
import { parseBundle } from "../../src/render/load.ts";
import { render } from "../../src/render/render.ts";
import { addSourceOptions, loadBundle, SOURCE_HELP, type SourceFlags } from "../flags/bundle-source.ts";
import { addChartOptions, addRenderOptions, readRenderInputs, type RenderFlags } from "../flags/render.ts";
import { type OutputFlags, outputOption, printResult, printWarning } from "../output/print.ts";

export function define(command: Command): void {
  command.argument("<source>", SOURCE_HELP).addOption(outputOption());
  addSourceOptions(addChartOptions(addRenderOptions(command))).action(
    async (source: string, flags: SourceFlags & RenderFlags & OutputFlags) => {
      const tree = await loadBundle(source, flags);
      const inputs = await readRenderInputs(flags);
      const parsed = parseBundle(tree, inputs, flags.limit);
      failOnErrors(parsed.problems);
      const built =
        parsed.builds.length > 0 || inputs.helm
          ? await render(tree, inputs, flags.limit).catch(warnAndContinue)
          : undefined;
      const objects = built?.objects.map((object) => ({ object, place: { file: source } }));
      const { images, unresolved, warnings } = listImages(
        objects ? { ...parsed, objects, unbuiltObjects: [], builds: [] } : parsed,
      );
      const allWarnings = [...unresolved, ...warnings];
      allWarnings.forEach(printWarning);
      printResult(flags, { images, warnings: allWarnings }, () => images.join("\n"));
    },
  );
}

/**
 * Turns a failed build into a warning, because the images that can be listed without the build are still
 * useful.
 */
function warnAndContinue(error: unknown): undefined {
  if (!(error instanceof Failure)) throw error;
  printWarning(error.message);
  return undefined;
}
