import type { FileTree } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import { Failure } from "../base/failure.ts";
import { isError, type Problem } from "../manifest/problem.ts";
import { MissingVariables, type ParsedBundle } from "../render/load.ts";
import { EmptyBuild, render } from "../render/render.ts";
import { lint } from "./lint.ts";

/** Matches Helm errors that only a deployment can fix: the chart requires a value or a Kubernetes version. */
const NEEDS_DEPLOYMENT_INPUT = /execution error at|don't meet the specifications|requires kubeVersion/;

/** Runs `lint`, and then builds each chart and kustomization in the same way as a deployment. */
export async function lintAndBuild(
  tree: FileTree,
  parsed: ParsedBundle,
  limits: Limits,
  signal?: AbortSignal,
): Promise<Problem[]> {
  const problems = lint(tree, parsed, limits);
  if (problems.some(isError)) return problems;
  const buildProblems = await Promise.all(
    parsed.builds
      .filter(({ isBase }) => !isBase)
      .map(async ({ folder }): Promise<Problem[]> => {
        try {
          await render(tree, { path: folder }, limits, {}, signal);
          return [];
        } catch (error) {
          // An abort is thrown below, after every build has removed its temporary files.
          if (signal?.aborted) return [];
          if (!(error instanceof Failure)) throw error;
          // Lint must work without values, so a build that needs a variable's value is skipped.
          if (error instanceof MissingVariables) return [];
          const isBundleError =
            error.reason !== "ProgramMissing" &&
            !(error instanceof EmptyBuild) &&
            !NEEDS_DEPLOYMENT_INPUT.test(error.message);
          return [
            {
              severity: isBundleError ? "error" : "warning",
              rule: "build",
              file: folder || ".",
              message: error.message,
            },
          ];
        }
      }),
  );
  signal?.throwIfAborted();
  return [...problems, ...buildProblems.flat()];
}
