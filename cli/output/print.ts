import { Option } from "commander";
import type { SkippedFile } from "../../schemas/file-tree.ts";
import { listSome } from "../../src/base/failure.ts";
import { toJson } from "../../src/base/json.ts";

export interface OutputFlags {
  output: string;
}

export function outputOption(formats: string[] = ["text", "json"]): Option {
  return new Option("-o, --output <format>", "how the result is printed")
    .choices(formats)
    .default(formats[0]);
}

/** Text from a registry or a file must not be able to steer the terminal. */
export function printable(text: string): string {
  return text.replaceAll(
    /[^\P{Cc}\n\t]/gu,
    (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`,
  );
}

/** Results go to stdout, and everything else to stderr. */
export function printResult({ output }: OutputFlags, result: unknown, asText: () => string): void {
  const text = output === "json" ? toJson(result, 2) : printable(asText());
  if (text) process.stdout.write(text.endsWith("\n") ? text : `${text}\n`);
}

export function printNote(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

export function printWarning(text: string): void {
  printNote(`warning: ${text}`);
}

export function printError(text: string): void {
  printNote(`error: ${text}`);
}

export function printLeftOut(leftOut: SkippedFile[]): void {
  const byCause = new Map<string, string[]>();
  for (const { path, why } of leftOut) if (!byCause.get(why)?.push(path)) byCause.set(why, [path]);
  for (const [why, paths] of byCause) printNote(`left out (${why}): ${listSome(paths, 20)}`);
}

/** Pads every column but the last. */
export function formatTable(rows: string[][]): string {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  return rows
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}
