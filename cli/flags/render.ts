import { type Command, InvalidArgumentError, Option } from "commander";
import { Substitution, VariableName } from "../../schemas/stored/bundlefile.ts";
import { readWholeFile } from "../../src/base/disk.ts";
import { decodeOrFail } from "../../src/manifest/yaml/encoding.ts";
import type { RenderInputs } from "../../src/render/load.ts";
import { collect, splitPair } from "./arguments.ts";

export interface RenderFlags extends ChartFlags {
  set?: [string, string][];
  setFile?: [string, string][];
  part?: string[];
  path?: string;
  substitution?: Substitution;
}

function parseVariableFlag(text: string, previous: [string, string][] = []): [string, string][] {
  const pair = splitPair(text);
  if (!VariableName.safeParse(pair[0]).success)
    throw new InvalidArgumentError("A variable's name may contain only letters, digits and '_'.");
  return [...previous, pair];
}

export function addRenderOptions(command: Command): Command {
  return command
    .option("--set <name=value>", "set a variable (repeatable)", parseVariableFlag)
    .option(
      "--set-file <name=file>",
      "set a variable to the content of a file (repeatable)",
      parseVariableFlag,
    )
    .option(
      "--part <name>",
      "use only this part, which is a named subset of the files in the Bundlefile (repeatable)",
      collect,
    )
    .option("--path <path>", "use only this folder or file of the bundle")
    .addOption(
      new Option(
        "--substitution <mode>",
        "which placeholders to replace: only variables that the Bundlefile declares or that you set, or all",
      ).choices(Substitution.options),
    );
}

export async function readRenderInputs({
  set = [],
  setFile = [],
  part,
  path,
  substitution,
  ...chart
}: RenderFlags): Promise<RenderInputs> {
  const fromFiles = await Promise.all(
    setFile.map(async ([name, file]) => [name, decodeOrFail(file, await readWholeFile(file))] as const),
  );
  return {
    values: Object.fromEntries([...fromFiles, ...set]),
    parts: part?.flatMap((names) => names.split(",")),
    path,
    substitution,
    helm: await readHelmInputs(chart),
  };
}

export interface ChartFlags {
  values?: string[];
  releaseName?: string;
}

export function addChartOptions(command: Command): Command {
  return command
    .option(
      "--values <file>",
      "a Helm values file; variables in it are replaced, and later files take precedence (repeatable)",
      collect,
    )
    .option("--release-name <name>", "the Helm release name for the chart");
}

async function readHelmInputs({ values = [], releaseName }: ChartFlags): Promise<RenderInputs["helm"]> {
  if (values.length === 0 && releaseName === undefined) return undefined;
  const valuesFiles = await Promise.all(
    values.map(async (name) => ({ name, text: decodeOrFail(name, await readWholeFile(name)) })),
  );
  return { releaseName, valuesFiles };
}
