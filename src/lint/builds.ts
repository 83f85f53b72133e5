import type { FileTree } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import { Failure } from "../base/failure.ts";
import { isError, type Problem } from "../manifest/problem.ts";
import { MissingVariables, type ParsedBundle } from "../render/load.ts";
import { EmptyBuild, render } from "../render/render.ts";
import { lint } from "./lint.ts";

/** What only a deployment can cure: a chart's own demand for a value, or for a Kubernetes version. */
const WANTS_INPUT = /execution error at|don't meet the specifications|requires kubeVersion/;

/** `lint`, and then each chart and kustomization is built as a deployment would build it. */
export async function lintAndBuild(
  tree: FileTree,
  found: ParsedBundle,
  limits: Limits,
  signal?: AbortSignal,
): Promise<Problem[]> {
  const problems = lint(tree, found, limits);
  if (problems.some(isError)) return problems;
  const faults = await Promise.all(
    found.builds
      .filter(({ isBase }) => !isBase)
      .map(async ({ folder }): Promise<Problem[]> => {
        try {
          await render(tree, { path: folder }, limits, {}, signal);
          return [];
        } catch (error) {
          // An abort is thrown below, after every build has removed its temporary files.
          if (signal?.aborted) return [];
          if (!(error instanceof Failure)) throw error;
          // Lint needs no values, so a build that does is passed over.
          if (error instanceof MissingVariables) return [];
          const isCertain =
            error.reason !== "ProgramMissing" &&
            !(error instanceof EmptyBuild) &&
            !WANTS_INPUT.test(error.message);
          return [
            {
              severity: isCertain ? "error" : "warning",
              rule: "build",
              file: folder || ".",
              message: error.message,
            },
          ];
        }
      }),
  );
  signal?.throwIfAborted();
  return [...problems, ...faults.flat()];
}
