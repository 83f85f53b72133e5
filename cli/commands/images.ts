import type { Command } from "commander";
import { Failure } from "../../src/base/failure.ts";
import { failOnErrors } from "../../src/manifest/problem.ts";
import { listImages } from "../../src/render/images.ts";
import { parseBundle } from "../../src/render/load.ts";
import { render } from "../../src/render/render.ts";
import { addSourceOptions, loadBundle, SOURCE_HELP, type SourceFlags } from "../flags/bundle-source.ts";
import { addChartOptions, addRenderOptions, type RenderFlags, renderInputs } from "../flags/render.ts";
import { type OutputFlags, outputOption, printResult, printWarning } from "../output/print.ts";

export function define(command: Command): void {
  command.argument("<source>", SOURCE_HELP).addOption(outputOption());
  addSourceOptions(addChartOptions(addRenderOptions(command))).action(
    async (source: string, flags: SourceFlags & RenderFlags & OutputFlags) => {
      const [tree, inputs] = [await loadBundle(source, flags), await renderInputs(flags)];
      const found = parseBundle(tree, inputs, flags.limit);
      failOnErrors(found.problems);
      const built =
        found.builds.length > 0 || inputs.helm
          ? await render(tree, inputs, flags.limit).catch(passOver)
          : undefined;
      const objects = built?.objects.map((object) => ({ object, place: { file: source } }));
      const { images, unresolved, warnings } = listImages(
        objects ? { ...found, objects, unbuiltObjects: [], builds: [] } : found,
      );
      const gaps = [...unresolved, ...warnings];
      gaps.forEach(printWarning);
      printResult(flags, { images, warnings: gaps }, () => images.join("\n"));
    },
  );
}

/** What can be listed without the build is still worth having. */
function passOver(error: unknown): undefined {
  if (!(error instanceof Failure)) throw error;
  printWarning(error.message);
  return undefined;
}
