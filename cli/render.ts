import type { Command } from "commander";
import { writeYaml } from "../src/manifest/write.ts";
import { render } from "../src/render/render.ts";
import { addSourceOptions, loadBundle, SOURCE_HELP, type SourceFlags } from "./shared/bundle-source.ts";
import { type OutputFlags, outputOption, printResult, printWarning } from "./shared/output.ts";
import { addRenderOptions, type RenderFlags, renderInputs } from "./shared/render-inputs.ts";

export function define(command: Command): void {
  command.argument("<source>", SOURCE_HELP).addOption(outputOption(["yaml", "json"]));
  addSourceOptions(addRenderOptions(command)).action(
    async (source: string, flags: SourceFlags & RenderFlags & OutputFlags) => {
      const { objects, warnings } = await render(
        await loadBundle(source, flags),
        await renderInputs(flags),
        flags.limit,
      );
      warnings.forEach(printWarning);
      printResult(flags, { apiVersion: "v1", kind: "List", items: objects }, () => writeYaml(objects));
    },
  );
}
