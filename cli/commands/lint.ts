import type { Command } from "commander";
import { plural } from "../../src/base/failure.ts";
import { lintAndBuild } from "../../src/lint/builds.ts";
import { describeBuild } from "../../src/manifest/classify.ts";
import { formatLocation, isError } from "../../src/manifest/problem.ts";
import { readInput } from "../../src/operations/pack.ts";
import { parseBundle } from "../../src/render/load.ts";
import { type LimitFlags, limitOption } from "../flags/arguments.ts";
import { addPathOptions, PATH_HELP, type PathFlags, readPathArgument } from "../flags/input.ts";
import { type OutputFlags, outputOption, printExcluded, printResult } from "../output/print.ts";

export function define(command: Command): void {
  addPathOptions(command)
    .argument("<path>", PATH_HELP)
    .option("--strict", "exit with 1 for warnings as well as errors")
    .addOption(limitOption())
    .addOption(outputOption())
    .action(async (path: string, flags: LimitFlags & PathFlags & OutputFlags & { strict?: boolean }) => {
      const { tree, leftOut } = readInput(await readPathArgument(path, flags.limit), {
        ...flags,
        limits: flags.limit,
      });
      const parsed = parseBundle(tree, {}, flags.limit);
      const problems = await lintAndBuild(tree, parsed, flags.limit);
      const errors = problems.filter(isError).length;
      const result = {
        errors,
        warnings: problems.length - errors,
        problems,
        objects: parsed.objects.length,
        builds: parsed.builds,
        leftOut,
      };

      printExcluded(leftOut);
      printResult(flags, result, () =>
        [
          ...problems.map(
            (problem) =>
              `${formatLocation(problem)}: ${problem.severity}: ${problem.message} [${problem.rule}]`,
          ),
          `${[plural(result.objects, "object"), ...parsed.builds.map(describeBuild)].join(", ")}: ${plural(errors, "error")}, ${plural(result.warnings, "warning")}`,
        ].join("\n"),
      );
      if ((flags.strict ? problems.length : errors) > 0) process.exitCode = 1;
    });
}
