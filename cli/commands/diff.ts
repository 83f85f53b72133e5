import type { Command } from "commander";
import type { FileTree } from "../../schemas/file-tree.ts";
import { diffBundles } from "../../src/operations/diff.ts";
import { addSourceOptions, loadBundles, SOURCE_HELP, type SourceFlags } from "../flags/bundle-source.ts";
import { addRenderOptions, readRenderInputs, type RenderFlags } from "../flags/render.ts";
import { formatObjectChange, SIGNS } from "../output/diff.ts";
import { type OutputFlags, outputOption, printNote, printResult } from "../output/print.ts";

export function define(command: Command): void {
  command
    .description(
      "Show the differences between two bundles, by object and field. Exits with 1 if there are any.",
    )
    .argument("<before>", `the old bundle: ${SOURCE_HELP}`)
    .argument("<after>", `the new bundle: ${SOURCE_HELP}`)
    .addOption(outputOption());
  addSourceOptions(addRenderOptions(command)).action(
    async (before: string, after: string, flags: SourceFlags & RenderFlags & OutputFlags) => {
      const [old, next] = (await loadBundles([before, after], flags)) as [FileTree, FileTree];
      const { objects, files } = diffBundles(
        { name: before, tree: old },
        { name: after, tree: next },
        await readRenderInputs(flags),
        flags.limit,
      );
      const differs = objects.length + files.length > 0;
      printResult(flags, { differs, objects, files }, () =>
        [
          ...objects.map(formatObjectChange),
          ...files.map(({ path, change }) => `${SIGNS[change]} file ${path}`),
        ].join("\n"),
      );
      if (differs) process.exitCode = 1;
      else printNote("no difference");
    },
  );
}
