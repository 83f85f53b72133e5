#!/usr/bin/env node
import { CommanderError } from "commander";
import { codeOf, Failure } from "../src/base/failure.ts";
import { UsageError } from "./flags/usage-error.ts";
import { printError } from "./output/print.ts";
import { buildProgram } from "./program.ts";

const [EXIT_FAILURE, EXIT_MISUSE] = [1, 2];

// A reader such as `head` may leave before the output ends.
process.stdout.on("error", (error) => process.exit(codeOf(error) === "EPIPE" ? undefined : EXIT_FAILURE));

const [first, second] = process.argv.slice(2);
// These two have other work to do while they parse.
if (first === "push" || first === "controller") {
  const { enableThreads, warmThread } = await import("../src/worker/run.ts");
  enableThreads(new URL("thread.js", import.meta.url));
  if (first === "push") warmThread();
}
try {
  await (await buildProgram((name) => name === (first === "help" ? second : first))).parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : EXIT_MISUSE;
  } else if (error instanceof UsageError) {
    printError(error.message);
    process.exitCode = EXIT_MISUSE;
  } else {
    printError(
      error instanceof Failure
        ? error.message
        : `a fault in kubebundle; please report it\n${(error as Error).stack ?? String(error)}`,
    );
    process.exitCode = EXIT_FAILURE;
  }
}
// Nothing that is still open, such as a socket to a dead server, may keep the command from ending.
process.stderr.write("", () => process.stdout.write("", () => process.exit()));
