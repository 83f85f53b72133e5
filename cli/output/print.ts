// This folder formats and prints what the commands report. Results go to stdout, as text or JSON. Progress,
// notes, warnings and errors go to stderr.

import { Option } from "commander";
import type { SkippedFile } from "../../schemas/file-tree.ts";
import { listSome } from "../../src/base/failure.ts";
import { toJson } from "../../src/base/json.ts";

export interface OutputFlags {
  output: string;
}

export function outputOption(formats: string[] = ["text", "json"]): Option {
  return new Option("-o, --output <format>", "the output format").choices(formats).default(formats[0]);
}

/** Escapes control characters, so that text from a registry or a file cannot control the terminal. */
export function printable(text: string): string {
  return text.replaceAll(
    /[^\P{Cc}\n\t]/gu,
    (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`,
  );
}

/** Prints a command's result to stdout, as JSON or as the text that `asText` returns. */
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

export function printExcluded(leftOut: SkippedFile[]): void {
  const byCause = new Map<string, string[]>();
  for (const { path, why } of leftOut) {
    const paths = byCause.get(why) ?? [];
    paths.push(path);
    byCause.set(why, paths);
  }
  for (const [why, paths] of byCause) printNote(`excluded (${why}): ${listSome(paths, 20)}`);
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
