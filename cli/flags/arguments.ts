// This folder defines the flags that several commands share, and converts their values to the options of
// src/. This file has the parsers for single arguments.

import { InvalidArgumentError, Option } from "commander";
import { Duration, durationMs } from "../../schemas/api/duration.ts";
import { ObjectName } from "../../schemas/api/resource.ts";
import { DEFAULT_LIMITS, LIMITS, type Limits } from "../../schemas/limits.ts";
import { Failure } from "../../src/base/failure.ts";
import { toKubernetesVersion } from "../../src/base/semver-range.ts";
import { parseHost, parseReference, tagProblem } from "../../src/oci/reference.ts";

export const REF_HELP = "oci://HOST/REPO[:TAG][@DIGEST], or oci-layout:DIR[:TAG]";

/** Runs one of the library's parsers on an argument, and reports its failure as a usage error. */
export function asArgument<T>(parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw error instanceof Failure ? new InvalidArgumentError(error.message) : error;
  }
}

export function referenceArgument(text: string): string {
  asArgument(() => parseReference(text));
  return text;
}

export function durationArgument(text: string): string {
  if (!Duration.safeParse(text).success || !durationMs(text))
    throw new InvalidArgumentError("Write a duration such as 30s or 5m.");
  return text;
}

export function splitPair(text: string): [string, string] {
  const at = text.indexOf("=");
  if (at < 1) throw new InvalidArgumentError("Write it as NAME=VALUE.");
  return [text.slice(0, at), text.slice(at + 1)];
}

export function sizeArgument(text: string): number {
  const [, digits, prefix = "", binary] = /^(\d+)(?:([KMG])(i)?B?)?$/.exec(text) ?? [];
  if (!Number(digits)) throw new InvalidArgumentError("Write a positive number, such as 10000 or 200Mi.");
  return Number(digits) * (binary ? 1024 : 1000) ** ["", "K", "M", "G"].indexOf(prefix);
}

export interface LimitFlags {
  limit: Limits;
}

export function limitOption(): Option {
  const names = Object.keys(LIMITS).join(", ");
  return new Option("--limit <name=n>", `change a limit, such as download=200Mi; the limits are ${names}`)
    .default(DEFAULT_LIMITS, "see docs/reference/limits.md")
    .argParser((text, limits: Limits) => {
      const [name, amount] = splitPair(text);
      if (!Object.hasOwn(LIMITS, name)) throw new InvalidArgumentError(`The limits are: ${names}.`);
      return { ...limits, [name]: sizeArgument(amount) };
    });
}

export function collect(text: string, previous: string[] = []): string[] {
  return [...previous, text];
}

/** A flag that may be given several times. In a configuration file its key takes a list. */
export class ListOption extends Option {
  constructor(flags: string, help: string, parse: (text: string) => string[] = (text) => [text]) {
    super(flags, `${help} (repeatable)`);
    this.argParser((text, previous?: string[]) => [...(previous ?? []), ...parse(text)]);
  }
}

export function collectPairs(text: string, previous: [string, string][] = []): [string, string][] {
  return [...previous, splitPair(text)];
}

export function hostArgument(text: string): string {
  return asArgument(() => parseHost(text));
}

export function tagArgument(text: string, previous: string[] = []): string[] {
  const problem = tagProblem(text);
  if (problem) throw new InvalidArgumentError(problem);
  return [...previous, text];
}

export function urlArgument(text: string): string {
  if (!/^https?:\/\/[^?#]+$/.test(text) || !URL.canParse(text))
    throw new InvalidArgumentError("Write it as http://HOST[:PORT].");
  return text;
}

export function versionArgument(text: string): string {
  const version = toKubernetesVersion(text);
  if (!version) throw new InvalidArgumentError("Write a version such as 1.34.");
  return version;
}

export function nameArgument(schema = ObjectName): (text: string) => string {
  return (text) => {
    if (!schema.safeParse(text).success) throw new InvalidArgumentError("Write a lower-case DNS name.");
    return text;
  };
}
