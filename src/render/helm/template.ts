import { posix } from "node:path";
import type { FileTree } from "../../../schemas/file-tree.ts";
import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import type { Limits } from "../../../schemas/limits.ts";
import { shortHash } from "../../base/digest.ts";
import { escapeForYaml, toCanonicalJson, toJson } from "../../base/json.ts";
import { isWithin } from "../../manifest/bundlefile.ts";
import { type Build, describeBuild } from "../../manifest/classify.ts";
import { hookEventsOf, isHook } from "../../manifest/helm-annotations.ts";
import { type ParsedObject, readObjects } from "../../manifest/objects.ts";
import { failOnErrors } from "../../manifest/problem.ts";
import {
  newParseContext,
  type ParseContext,
  readDocuments,
  type ScalarUse,
} from "../../manifest/yaml/documents.ts";
import { runProgram } from "../exec.ts";
import { substituteInFile } from "../substitute-file.ts";
import { crdApisOf, expandSubcharts } from "./chart-files.ts";
import { passwordsIn } from "./generated/password-hashes.ts";
import { runForBothEvents } from "./upgrade-hooks.ts";

export interface HelmInputs {
  releaseName?: string | undefined;
  /** In rising precedence, each with a name for messages. */
  valuesFiles?: { name: string; text: string }[] | undefined;
  /** They win over the files. */
  values?: JsonObject | undefined;
}

/** What the chart is rendered for. Helm's own defaults stand in for what is not known. */
export interface ChartTarget {
  /** For when the inputs name none. */
  releaseName?: string | undefined;
  namespace?: string | undefined;
  /** As `apps/v1` and `apps/v1/Deployment`. */
  apis?: string[] | undefined;
}

export interface Chart {
  build: Build;
  /** From the chart's own root. */
  files: FileTree;
  /** In rising precedence, with their variables replaced. */
  values: JsonObject[];
  /** The documents of its own values.yaml. */
  defaults: Json[];
}

export interface BuiltChart {
  objects: ParsedObject[];
  warnings: string[];
  readsClock: boolean;
  /** The values that may be passwords. */
  passwords: string[];
  /** Equal for equal values. */
  valuesDigest: string;
}

/** It prints through a method, which the stand-in of `onlyLastApis` cannot have. */
const BARE_VERSION = /\{\{-?\s*\$?\.Capabilities\.KubeVersion(?=\s*-?\}\})/g;

const ASKS_FOR_EVENT = /\.Release\.(IsUpgrade|IsInstall)\b/;

const UPGRADE_HOOK = /(pre|post)-upgrade/;

const CHART_WARNINGS: [RegExp, string][] = [
  [ASKS_FOR_EVENT, "asks whether this is an upgrade; only upgrade hooks are ever told so"],
  [/\.Release\.Revision\b/, "asks for the revision, which is always 1"],
  [/helm\.sh\/hook"?: *"?crd-install/, "has a crd-install hook, which Helm leaves out; move it to crds/"],
];

export function prepareChart(
  tree: FileTree,
  build: Build,
  inputs: HelmInputs,
  reading: ParseContext,
  own: ParseContext,
): Chart {
  const inBundle = new Map([...tree].filter(([path]) => isWithin(path, build.folder)));
  const defaultsPath = posix.join(build.folder, "values.yaml");
  const defaults = inBundle.has(defaultsPath) ? substituteInFile(inBundle, defaultsPath, reading) : [];
  const files = new Map(
    [...inBundle].map(([path, file]) => [posix.relative(`/${build.folder}`, `/${path}`), file]),
  );

  const fromFiles = (inputs.valuesFiles ?? []).flatMap(({ name, text }) =>
    readDocuments(name, Buffer.from(text), own).flatMap(({ value, place }) => {
      if (!isJsonObject(value))
        own.problems.push({
          severity: "error",
          rule: "build",
          ...place,
          message: "a chart's values must be a mapping",
        });
      return isJsonObject(value) ? [value] : [];
    }),
  );
  const inline = inputs.values ? [substituteWithin(inputs.values, own) as JsonObject] : [];
  return { build, files, values: [...fromFiles, ...inline], defaults };
}

/** Quotes are lost by now, and a chart tells `3` from `"3"`, so a value that is one placeholder takes its variable's type. */
function substituteWithin(value: Json, reading: ParseContext): Json {
  const replace = (text: string, mayBeTyped: boolean): Json => {
    const use: ScalarUse = { text, mayBeTyped, field: "", place: { file: "spec.helm.values" } };
    const result = text.includes("$") ? reading.substitute?.(use) : undefined;
    return result === undefined ? text : result;
  };
  if (typeof value === "string") return replace(value, true);
  if (Array.isArray(value)) return value.map((item) => substituteWithin(item, reading));
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [
      replace(key, false) as string,
      substituteWithin(item ?? null, reading),
    ]),
  );
}

export async function buildChart(
  { build, files: source, values, defaults }: Chart,
  target: ChartTarget & { releaseName: string; kubernetesVersion: string | undefined },
  limits: Limits,
  signal?: AbortSignal,
): Promise<BuiltChart> {
  const { releaseName, namespace = "default", kubernetesVersion } = target;
  const subject = describeBuild(build);
  const chart = await expandSubcharts(source, limits);
  // `helm install` makes the CRDs first, so a chart sees its own.
  const apis = target.apis && [...new Set([...target.apis, ...crdApisOf(chart.files, limits)])].sort();
  const files: FileTree = new Map([...chart.files].map(([path, file]) => [`chart/${path}`, file]));
  const put = (path: string, text: string): string => {
    files.set(path, { data: Buffer.from(text), executable: false });
    return path;
  };
  const templates = [...files]
    .filter(([path]) => path.includes("/templates/"))
    .map(([path, { data }]) => ({ path, text: Buffer.from(data).toString() }));
  if (apis) {
    for (const path of chart.firstTemplates) put(`chart/${path}`, onlyLastApis(apis.length));
    for (const { path, text } of templates)
      if (text.search(BARE_VERSION) >= 0) put(path, text.replaceAll(BARE_VERSION, "$&.Version"));
  }
  const args = [
    ...["template", "--include-crds", `--namespace=${namespace}`],
    ...values.map((each, index) => `--values=${put(`values-${index}.json`, escapeForYaml(toJson(each)))}`),
    ...(kubernetesVersion ? [`--kube-version=${kubernetesVersion}`] : []),
    ...(apis ?? []).map((api) => `--api-versions=${api}`),
    ...(chart.openSchema ? ["--skip-schema-validation"] : []),
  ];
  const run = async (...flags: string[]): Promise<ParsedObject[]> =>
    readOutput(
      await runProgram(
        { program: "helm", args: [...args, ...flags, "--", releaseName, "./chart"], files, subject },
        limits,
        signal,
      ),
      build,
      limits,
    );
  const hasUpgradeLogic = [ASKS_FOR_EVENT, UPGRADE_HOOK].every((pattern) =>
    templates.some(({ text }) => pattern.test(text)),
  );
  const nameOf = (path: string): string => posix.join(build.folder, path.slice("chart/".length));
  const eventHookFiles = templates
    .filter(
      ({ text }) => text.includes("helm.sh/hook") && ASKS_FOR_EVENT.test(text) && UPGRADE_HOOK.test(text),
    )
    .map(({ path }) => nameOf(path));
  const { objects, warnings: ofHooks } = hasUpgradeLogic
    ? await runForBothEvents(run, eventHookFiles)
    : { objects: await run(), warnings: [] };
  const warnings = chart.openSchema
    ? [
        `${posix.join(build.folder, chart.openSchema)} refers to other documents, which are not fetched, so the values are not checked`,
      ]
    : [];
  for (const [pattern, warning] of CHART_WARNINGS) {
    const template = templates.find(({ text }) => pattern.test(text));
    if (template) warnings.push(`${nameOf(template.path)} ${warning}`);
  }
  return {
    objects,
    warnings: [...warnings, ...ofHooks],
    passwords: passwordsIn([...values.toReversed(), ...defaults]),
    readsClock: templates.some(({ text }) => /\{\{[^{}]{0,500}?\bnow\b/.test(text)),
    valuesDigest: shortHash(
      toCanonicalJson([values, Buffer.from(source.get("values.yaml")?.data ?? []).toString()]),
    ),
  };
}

/** A hook is found again by its name, so it cannot leave that to the API server. */
function withHookNamed(piece: string): string {
  const [line, indent = "", prefix = ""] =
    /^( +)generateName: *["']?([a-z0-9.-]+)["']? *$/m.exec(piece) ?? [];
  return line && piece.includes("helm.sh/hook") && !piece.includes(`\n${indent}name:`)
    ? piece.replace(line, `${indent}name: ${prefix}hook`)
    : piece;
}

/** Offline, Helm claims every API that it has ever known, and adds ours at the end. This takes its own out of a chart's sight. */
function onlyLastApis(count: number): string {
  const apis = `(slice .Capabilities.APIVersions (sub (len .Capabilities.APIVersions) ${count}))`;
  const version = ["Version", "GitVersion", "String", "Major", "Minor"]
    .map((field) => `"${field}" .Capabilities.KubeVersion.${field}`)
    .join(" ");
  return `{{- $_ := set . "Capabilities" (dict "KubeVersion" (dict ${version}) "HelmVersion" .Capabilities.HelmVersion "APIVersions" ${apis}) -}}`;
}

function readOutput(output: string, { folder }: Build, limits: Limits): ParsedObject[] {
  const reading = newParseContext(limits);
  const objects = output.split(/^(?=---\n# Source: )/m).flatMap((piece) => {
    const file = posix.join(folder, /^---\n# Source: [^/]*\/(.*)/.exec(piece)?.[1] ?? "templates");
    // The lines are those of the output, not of the template.
    return readObjects(`${file} (as rendered)`, Buffer.from(withHookNamed(piece)), reading).map(
      ({ object }) => ({
        object,
        place: { file },
      }),
    );
  });
  failOnErrors(reading.problems);
  // Subcharts often ship the same CRD.
  const distinct = new Map(
    objects.map((placed, index) => [
      placed.object.kind === "CustomResourceDefinition" ? toCanonicalJson(placed.object) : index,
      placed,
    ]),
  );
  return [...distinct.values()].filter(({ object }) => !isHook(object) || hookEventsOf(object).length > 0);
}
