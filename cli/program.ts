import { Command } from "commander";
import { VERSION } from "../src/version.ts";
import { COMMANDS } from "./commands.ts";

/** Every command is listed; only those that `isNeeded` picks are loaded and get their arguments. */
export async function buildProgram(isNeeded: (name: string) => boolean): Promise<Command> {
  const program = new Command("bundle")
    .description("Pack Kubernetes add-ons as OCI artifacts, and keep them applied across a fleet.")
    .version(VERSION)
    .enablePositionalOptions()
    .showHelpAfterError("(add --help to see how it is used)")
    .exitOverride();
  for (const [name, { group, summary, load }] of Object.entries(COMMANDS)) {
    const command = program.command(name).summary(summary).description(`${summary}.`).helpGroup(group);
    if (isNeeded(name)) (await load()).define(command);
  }
  return program;
}
