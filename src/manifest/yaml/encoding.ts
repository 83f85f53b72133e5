import { collecting, failOnErrors, type Problem, ProblemError } from "../problem.ts";

/** The text of a file in UTF-8 or UTF-16, with or without a byte order mark, and with "\n" line ends. */
export function decodeText(file: string, bytes: Uint8Array): string {
  // Joining files with `cat` leaves their marks at the start of lines.
  return decode(file, bytes)
    .replaceAll(/\r\n?/g, "\n")
    .replaceAll(/^\uFEFF+/gm, "");
}

/** The same with the line ends as they are, for a file that is read on its own. */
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
