// Shell completion. The scripts in scripts.ts call `bundle completion` with the words typed so far. This file
// finds the candidates in the command definitions, and resource-names.ts reads resource names from the
// cluster.

import type { Command, Option } from "commander";
import { buildProgram } from "../program.ts";

/** Returns the completions of the last word. `words` are the words after the program's name. */
export async function candidatesFor(words: string[]): Promise<string[]> {
  const current = words.at(-1) ?? "";
  let command = await buildProgram((name) => name === words[0]);
  const given: Record<string, string> = {};
  let operands = 0;
  let pendingOption: Option | undefined;
  for (const word of words.slice(0, -1)) {
    const subcommand = command.commands.find((other) => other.name() === word);
    if (pendingOption) {
      given[pendingOption.attributeName()] = word;
      pendingOption = undefined;
    } else if (subcommand) command = subcommand;
    else if (!word.startsWith("-")) operands++;
    else {
      const { option, value } = readFlag(command, word);
      if (option && value !== undefined) given[option.attributeName()] = value;
      else if (option?.required) pendingOption = option;
    }
  }
  const all = pendingOption
    ? (pendingOption.argChoices ?? [])
    : current.startsWith("-")
      ? flagsOf(command, current)
      : await operandsOf(command, operands, given, current);
  return all.filter((candidate) => candidate.startsWith(current));
}

function readFlag(command: Command, word: string): { option: Option | undefined; value: string | undefined } {
  const [flag, value] = word.split(/=(.*)/s);
  return { option: command.options.find(({ long, short }) => flag === long || flag === short), value };
}

function flagsOf(command: Command, current: string): string[] {
  const { option, value } = readFlag(command, current);
  if (value !== undefined)
    return (option?.argChoices ?? []).map((choice) => `${option?.long ?? ""}=${choice}`);
  return command
    .createHelp()
    .visibleOptions(command)
    .flatMap(({ long }) => long ?? []);
}

async function operandsOf(
  command: Command,
  index: number,
  given: Record<string, string>,
  current: string,
): Promise<string[]> {
  if (command.commands.length > 0) return command.commands.map((subcommand) => subcommand.name());
  const argument = command.registeredArguments[index];
  if (argument?.name() !== "resource") return argument?.argChoices ?? [];
  const { resourceNames } = await import("./resource-names.ts");
  return resourceNames(given, current.includes("/"));
}
