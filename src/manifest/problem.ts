import type { Bundlefile, LintRule } from "../../schemas/stored/bundlefile.ts";
import { Failure, listSome } from "../base/failure.ts";

export interface SourceLocation {
  file: string;
  /** Lines and columns start at 1. */
  line?: number | undefined;
  column?: number | undefined;
}

export interface Problem extends SourceLocation {
  severity: "error" | "warning";
  rule: LintRule;
  message: string;
}

/** Stops the parsing of one file or document. The caller reports `problem` and continues with the next one. */
export class ProblemError extends Error {
  readonly problem: Problem;

  constructor(rule: LintRule, place: SourceLocation, message: string) {
    super(message);
    this.problem = { severity: "error", rule, ...place, message };
  }
}

/** Runs `work`. If it throws a ProblemError, adds the problem to `problems` and returns undefined. */
export function collecting<T>(problems: Problem[], work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof ProblemError)) throw error;
    problems.push(error.problem);
    return undefined;
  }
}

export function formatLocation({ file, line, column }: SourceLocation): string {
  return [file, line, column].filter((part) => part !== undefined).join(":");
}

export function formatProblem(problem: Problem): string {
  return `${formatLocation(problem)}: ${problem.message}`;
}

export function isError(problem: Problem): boolean {
  return problem.severity === "error";
}

export function failOnErrors(problems: Problem[]): void {
  const errors = problems.filter(isError).map(formatProblem);
  if (errors.length > 0)
    throw new Failure("InvalidManifest", listSome(errors, 10, "\n"), { permanent: true });
}

export function withoutIgnored(problems: Problem[], bundlefile: Bundlefile | undefined): Problem[] {
  const ignored = new Set<string>(bundlefile?.lint?.ignore);
  return problems.filter(({ rule }) => !ignored.has(rule));
}
