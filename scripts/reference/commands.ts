import type { Command, Option } from "commander";
import { buildProgram } from "../../cli/program.ts";
import { code, page, table } from "./markdown.ts";

export async function commandsPage(): Promise<string> {
  const program = await buildProgram(() => true);
  return page(
    "Commands",
    "`bundle` is also installed as `kubebundle`, `kubectl-bundle` and `clusterctl-bundle`. Results go to stdout; progress and warnings go to stderr. The exit code is 0 on success, 1 on a failure or when a difference was found, and 2 on a usage error.",
    ...program.commands.flatMap((command) => section(command, "bundle")),
  );
}

function section(command: Command, parent: string): string[] {
  const name = `${parent} ${command.name()}`;
  const help = command.createHelp();
  const rows = [
    ...command.registeredArguments.map((argument) => [
      code(argument.name()),
      help.argumentDescription(argument),
    ]),
    ...command.options.map((option: Option) => [code(option.flags), help.optionDescription(option)]),
  ];
  return [
    `## ${name}`,
    command.description(),
    `\`\`\`\n${name} ${command.usage()}\n\`\`\``,
    ...(rows.length > 0 ? [table(["Argument or flag", "Meaning"], rows)] : []),
    ...command.commands.flatMap((child) => section(child, name)),
  ];
}
