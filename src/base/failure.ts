// This folder holds small building blocks that every other folder may import: errors, JSON, digests, limits, time,
// concurrency, redaction, CEL and version ranges. Code throws a `Failure` for every expected error. Commands print
// its message, and controllers copy its reason and message to a condition.
import type * as z from "zod";
import type { Reason } from "../../schemas/api/reasons.ts";

export interface FailureOptions {
  cause?: unknown;
  /** True if the same input will fail in the same way, so that an early retry is useless. */
  permanent?: boolean;
  /** How long the server asked the client to wait before a retry. */
  retryAfterMs?: number | undefined;
}

/** An expected error. Its message is written for users and names the thing, the cause and the remedy. */
export class Failure extends Error {
  override readonly name: string = "Failure";
  readonly reason: Reason;
  readonly permanent: boolean;
  readonly retryAfterMs: number | undefined;

  constructor(reason: Reason, message: string, options: FailureOptions = {}) {
    super(message, { cause: options.cause });
    this.reason = reason;
    this.permanent = options.permanent ?? false;
    this.retryAfterMs = options.retryAfterMs;
  }
}

/** For `catch`: returns an expected error as a value, and throws any other error again. */
export function asFailure(error: unknown): Failure {
  if (error instanceof Failure) return error;
  throw error;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Returns the `code` property that Node and undici set on their errors. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}

export function describeIssues(error: z.ZodError): string {
  const issues = error.issues.map(({ path, message }) =>
    path.length > 0 ? `${path.map(String).join(".")}: ${message}` : message,
  );
  return listSome(issues, 5, "; ");
}

/** Lists the first few items and counts the rest, so that a message stays short for any input. */
export function listSome(items: readonly string[], most = 5, separator = ", "): string {
  const rest = items.length - most;
  return [...items.slice(0, most), ...(rest > 0 ? [`and ${rest} more`] : [])].join(separator);
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
