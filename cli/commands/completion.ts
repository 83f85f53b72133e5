import { basename } from "node:path";
import { Argument, type Command } from "commander";
import { candidatesFor } from "../completion/candidates.ts";
import { SCRIPTS, type Shell } from "../completion/scripts.ts";
import { printable } from "../output/print.ts";

export function define(command: Command): void {
  command
    .description(
      "Print a shell completion script. Load it with `source <(bundle completion bash)`, `source <(bundle completion zsh)` or `bundle completion fish | source`.",
    )
    .addArgument(new Argument("<shell>", "the shell to print the script for").choices(Object.keys(SCRIPTS)))
    .argument("[words...]", "used by the script itself: after --, the command line to complete")
    .action(async (shell: Shell, words: string[]) => {
      // When run as kubebundle, the script must not replace the completion of Ruby's `bundle` command.
      const name = basename(process.argv[1] ?? "") === "kubebundle" ? "kubebundle" : "bundle";
      const text =
        words.length === 0
          ? SCRIPTS[shell](name)
          : (await candidatesFor(words)).map((word) => `${word}\n`).join("");
      process.stdout.write(printable(text));
    });
}
