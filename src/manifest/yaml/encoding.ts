import { collecting, failOnErrors, type Problem, ProblemError } from "../problem.ts";

/** Decodes a UTF-8 or UTF-16 file, with or without a byte order mark, and converts its line endings to "\n". */
export function decodeText(file: string, bytes: Uint8Array): string {
  // Files that were joined with `cat` have byte order marks at the start of lines.
  return decode(file, bytes)
    .replaceAll(/\r\n?/g, "\n")
    .replaceAll(/^\uFEFF+/gm, "");
}

/** Decodes a single file and keeps its line endings. Throws a Failure if the encoding is invalid. */
export function decodeOrFail(file: string, bytes: Uint8Array): string {
  const problems: Problem[] = [];
  const text = collecting(problems, () => decode(file, bytes));
  failOnErrors(problems);
  return text ?? "";
}

function decode(file: string, bytes: Uint8Array): string {
  const encoding = encodingOf(bytes);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const lossy = new TextDecoder(encoding).decode(bytes);
    const line = lossy.slice(0, lossy.indexOf("\uFFFD")).split("\n").length;
    throw new ProblemError(
      "encoding",
      { file, line },
      `this is not valid ${encoding.toUpperCase()}; save the file as UTF-8`,
    );
  }
}

function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return "utf-16le";
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return "utf-16be";
  return "utf-8";
}
