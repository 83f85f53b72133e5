import { basename } from "node:path";
import { Argument, type Command } from "commander";
import { candidatesFor } from "../completion/candidates.ts";
import { SCRIPTS, type Shell } from "../completion/scripts.ts";
import { printable } from "../output/print.ts";

export function define(command: Command): void {
  command
    .description(
      "Print a completion script. Load it with `source <(bundle completion bash)`, the same in zsh, or `bundle completion fish | source`.",
    )
    .addArgument(new Argument("<shell>", "the shell that will read it").choices(Object.keys(SCRIPTS)))
    .argument("[words...]", "after --, a command line to list the completions of; the script asks this way")
    .action(async (shell: Shell, words: string[]) => {
      // Under the name kubebundle, it must leave Ruby's bundle alone.
      const name = basename(process.argv[1] ?? "") === "kubebundle" ? "kubebundle" : "bundle";
      const text =
        words.length === 0
          ? SCRIPTS[shell](name)
          : (await candidatesFor(words)).map((word) => `${word}\n`).join("");
      process.stdout.write(printable(text));
    });
}
