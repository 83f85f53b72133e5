import { mkdir, writeFile } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import type { Command } from "commander";
import { BUNDLEFILE } from "../../schemas/stored/bundlefile.ts";
import { onDisk, readFileIfPresent } from "../../src/base/disk.ts";
import { Failure, listSome } from "../../src/base/failure.ts";
import { generateBundlefile } from "../../src/lint/init-bundlefile.ts";
import { formatProblem } from "../../src/manifest/problem.ts";
import { writeYaml } from "../../src/manifest/yaml/write.ts";
import { readInput } from "../../src/operations/pack.ts";
import { type LimitFlags, limitOption } from "../flags/arguments.ts";
import { addPathOptions, type PathFlags } from "../flags/input.ts";
import { type OutputFlags, outputOption, printNote, printResult, printWarning } from "../output/print.ts";

const HINTS = `
# The Kubernetes versions that the add-on supports:
# kubernetes: ">=1.31 <1.35"

# Parts that a deployment can apply separately:
# parts:
#   crds: {path: crds}
`;

export function define(command: Command): void {
  addPathOptions(command)
    .argument("[dir]", "the folder of manifests", ".")
    .option("--force", "replace an existing Bundlefile")
    .addOption(limitOption())
    .addOption(outputOption())
    .action(async (dir: string, flags: LimitFlags & PathFlags & OutputFlags & { force?: boolean }) => {
      const path = join(dir, BUNDLEFILE);
      if (!flags.force && (await readFileIfPresent(path)))
        throw new Failure("InvalidSpec", `${path} already exists; edit it, or pass --force to replace it`);
      await onDisk(`make ${dir}`, () => mkdir(dir, { recursive: true }));
      const { tree } = readInput(dir, { ...flags, limits: flags.limit });
      const { bundlefile, leftAlone, problems } = generateBundlefile(
        basename(resolve(dir)),
        tree,
        flags.limit,
      );
      await onDisk(`write ${path}`, () => writeFile(path, writeYaml([bundlefile]) + HINTS));

      problems.map(formatProblem).forEach(printWarning);
      if (leftAlone.length > 0)
        printNote(
          `not declared, because they look like a script's own variables: ${listSome(leftAlone, 20)}`,
        );
      const names = Object.keys(bundlefile.variables ?? {});
      printResult(
        flags,
        { path, bundlefile, leftAlone },
        () => `wrote ${path}${names.length > 0 ? `, with the variables ${listSome(names, 20)}` : ""}`,
      );
    });
}
