#!/usr/bin/env node
// The entry point of the `bundle` command. It loads only the command that was named (see program.ts), runs
// it, and turns an error into a message and an exit code. Each file in commands/ parses its flags, calls src/
// or controller/, and prints the result.

import { CommanderError } from "commander";
import { codeOf, Failure } from "../src/base/failure.ts";
import { UsageError } from "./flags/usage-error.ts";
import { printError } from "./output/print.ts";
import { buildProgram } from "./program.ts";

const EXIT_FAILURE = 1;
const EXIT_USAGE = 2;

// A reader such as `head` may close the pipe before the output ends.
process.stdout.on("error", (error) => process.exit(codeOf(error) === "EPIPE" ? undefined : EXIT_FAILURE));

const [first, second] = process.argv.slice(2);
// These two commands have other work to do while manifests are parsed, so they parse in worker threads.
if (first === "push" || first === "controller") {
  const { enableThreads, warmThread } = await import("../src/worker/run.ts");
  enableThreads(new URL("thread.js", import.meta.url));
  if (first === "push") warmThread();
}
try {
  await (await buildProgram((name) => name === (first === "help" ? second : first))).parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : EXIT_USAGE;
  } else if (error instanceof UsageError) {
    printError(error.message);
    process.exitCode = EXIT_USAGE;
  } else {
    printError(
      error instanceof Failure
        ? error.message
        : `internal error in kubebundle; please report it\n${(error as Error).stack ?? String(error)}`,
    );
    process.exitCode = EXIT_FAILURE;
  }
}
// Exit explicitly, so that an open handle, such as a socket to a dead server, cannot keep the process
// running.
process.stderr.write("", () => process.stdout.write("", () => process.exit()));
