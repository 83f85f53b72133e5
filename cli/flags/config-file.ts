import { type Command, InvalidArgumentError, type Option } from "commander";
import * as z from "zod";
import { BUNDLE } from "../../schemas/api/bundle.ts";
import { DEFAULT_LIMITS, LIMITS } from "../../schemas/limits.ts";
import { readWholeFile } from "../../src/base/disk.ts";
import { describeIssues, Failure } from "../../src/base/failure.ts";
import { failOnErrors } from "../../src/manifest/problem.ts";
import { newParseContext, readDocuments } from "../../src/manifest/yaml/documents.ts";
import { ListOption } from "./arguments.ts";

const KIND = "ControllerConfig";
const Scalar = z.union([z.string(), z.number()]);

function settableOptions(command: Command): Option[] {
  return command.options.filter((option) => option.attributeName() !== "config");
}

function schemaOf(option: Option): z.ZodType {
  if (option.isBoolean()) return z.boolean();
  if (option.argChoices) return z.enum(option.argChoices);
  if (option.attributeName() === "limit") return z.partialRecord(z.enum(Object.keys(LIMITS)), Scalar);
  return option instanceof ListOption ? z.array(Scalar) : Scalar;
}

/** Builds the config file's schema from the command's flags, so that each setting is defined only once. */
export function configSchemaOf(command: Command): z.ZodType<Record<string, unknown>> {
  return z.strictObject({
    apiVersion: z.literal(BUNDLE.apiVersion),
    kind: z.literal(KIND),
    ...Object.fromEntries(
      settableOptions(command).map((option) => [
        option.attributeName(),
        schemaOf(option).optional().describe(option.description),
      ]),
    ),
  });
}

/** Sets the options that were not given on the command line to the values from the config file. */
export async function applyConfigFile(command: Command, path: string): Promise<void> {
  const invalidConfig = (problem: string): Failure => new Failure("InvalidSpec", `${path}: ${problem}`);
  const context = newParseContext(DEFAULT_LIMITS);
  const documents = readDocuments(path, await readWholeFile(path), context);
  failOnErrors(context.problems);
  if (documents.length !== 1)
    throw invalidConfig(`the file contains ${documents.length} documents; write one ${KIND}`);
  const { data, error } = configSchemaOf(command).safeParse(documents[0]?.value);
  if (error)
    throw invalidConfig(
      `${describeIssues(error)}; the keys are apiVersion, kind, and the flags of bundle controller in camelCase`,
    );

  for (const option of settableOptions(command)) {
    const name = option.attributeName();
    if (data[name] === undefined || command.getOptionValueSource(name) === "cli") continue;
    try {
      command.setOptionValueWithSource(name, parseValue(option, data[name]), "config");
    } catch (problem) {
      throw problem instanceof InvalidArgumentError
        ? invalidConfig(`${name} is invalid. ${problem.message}`)
        : problem;
    }
  }
}

function parseValue(option: Option, value: unknown): unknown {
  if (typeof value === "boolean") return value;
  const items: unknown[] = Array.isArray(value)
    ? value
    : typeof value === "object"
      ? Object.entries(value ?? {}).map((pair) => pair.join("="))
      : [value];
  return items
    .map(String)
    .reduce<unknown>(
      (previous, text) => (option.parseArg ? option.parseArg(text, previous) : text),
      option.defaultValue,
    );
}
