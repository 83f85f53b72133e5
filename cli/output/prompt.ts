import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";

/**
 * Prompts on the terminal. Returns undefined if there is no terminal, so that a pipeline fails instead of
 * waiting.
 */
export async function ask(question: string, { hidden = false } = {}): Promise<string | undefined> {
  if (!process.stdin.isTTY) return undefined;
  const output = hidden ? new Writable({ write: (_chunk, _encoding, done) => done() }) : process.stderr;
  const terminal = createInterface({ input: process.stdin, output, terminal: true }).on("SIGINT", () =>
    process.exit(130),
  );
  if (hidden) process.stderr.write(question);
  try {
    return await terminal.question(question);
  } finally {
    terminal.close();
    if (hidden) process.stderr.write("\n");
  }
}
