// Renders a chart with `helm template`. `prepareChart` replaces the variables in the values. `buildChart` unpacks
// the subcharts (`chart-files.ts`), runs helm and parses its output. A chart whose hooks differ on an upgrade is
// rendered for both events (`upgrade-hooks.ts`). `generated/` finds values that differ on every run.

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
  /** Later files override earlier ones. The name is used in messages. */
  valuesFiles?: { name: string; text: string }[] | undefined;
  /** These values override the files. */
  values?: JsonObject | undefined;
}

/** The cluster and Helm release that the chart is rendered for. Helm's defaults apply to fields that are not set. */
export interface ChartTarget {
  /** Used if `HelmInputs` has no release name. */
  releaseName?: string | undefined;
  namespace?: string | undefined;
  /** The served APIs, in the forms `apps/v1` and `apps/v1/Deployment`. */
  apis?: string[] | undefined;
}

export interface Chart {
  build: Build;
  /** The paths are relative to the chart's root. */
  files: FileTree;
  /** The values, with their variables replaced. Later entries override earlier ones. */
  values: JsonObject[];
  /** The documents of the chart's own values.yaml. */
  defaults: Json[];
}

export interface BuiltChart {
  objects: ParsedObject[];
  warnings: string[];
  readsClock: boolean;
  /** The values that may be passwords. */
  passwords: string[];
  /** A hash of the given values and of the chart's values.yaml. */
  valuesDigest: string;
}

/**
 * Matches a template that prints `.Capabilities.KubeVersion` directly. Go prints it with its String method, which
 * the replacement dict from `onlyLastApis` cannot have, so `.Version` is appended.
 */
const BARE_VERSION = /\{\{-?\s*\$?\.Capabilities\.KubeVersion(?=\s*-?\}\})/g;

const USES_RELEASE_EVENT = /\.Release\.(IsUpgrade|IsInstall)\b/;

const UPGRADE_HOOK = /(pre|post)-upgrade/;

const CHART_WARNINGS: [RegExp, string][] = [
  [
    USES_RELEASE_EVENT,
    "uses .Release.IsUpgrade or .Release.IsInstall; only upgrade hooks are rendered as an upgrade, and all other objects as an install",
  ],
  [/\.Release\.Revision\b/, "uses .Release.Revision, which is always 1"],
  [/helm\.sh\/hook"?: *"?crd-install/, "has a crd-install hook, which Helm ignores; move it to crds/"],
];

export function prepareChart(
  tree: FileTree,
  build: Build,
  inputs: HelmInputs,
  context: ParseContext,
  specContext: ParseContext,
): Chart {
  const inBundle = new Map([...tree].filter(([path]) => isWithin(path, build.folder)));
  const defaultsPath = posix.join(build.folder, "values.yaml");
  const defaults = inBundle.has(defaultsPath) ? substituteInFile(inBundle, defaultsPath, context) : [];
  const files = new Map(
    [...inBundle].map(([path, file]) => [posix.relative(`/${build.folder}`, `/${path}`), file]),
  );

  const fromFiles = (inputs.valuesFiles ?? []).flatMap(({ name, text }) =>
    readDocuments(name, Buffer.from(text), specContext).flatMap(({ value, place }) => {
      if (!isJsonObject(value))
        specContext.problems.push({
          severity: "error",
          rule: "build",
          ...place,
          message: "a chart's values must be a mapping",
        });
      return isJsonObject(value) ? [value] : [];
    }),
  );
  const inline = inputs.values ? [substituteWithin(inputs.values, specContext) as JsonObject] : [];
  return { build, files, values: [...fromFiles, ...inline], defaults };
}

/**
 * Replaces the variables in `spec.helm.values`. JSON does not show which strings were quoted, and a chart
 * distinguishes `3` from `"3"`, so a value that is exactly one placeholder takes the type of its variable.
 */
function substituteWithin(value: Json, context: ParseContext): Json {
  const replace = (text: string, mayBeTyped: boolean): Json => {
    const use: ScalarUse = { text, mayBeTyped, field: "", place: { file: "spec.helm.values" } };
    const result = text.includes("$") ? context.substitute?.(use) : undefined;
    return result === undefined ? text : result;
  };
  if (typeof value === "string") return replace(value, true);
  if (Array.isArray(value)) return value.map((item) => substituteWithin(item, context));
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [
      replace(key, false) as string,
      substituteWithin(item ?? null, context),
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
  // `helm install` creates the CRDs first, so a chart sees its own CRDs in `.Capabilities`.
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
    ...(chart.schemaWithExternalRefs ? ["--skip-schema-validation"] : []),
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
  const hasUpgradeLogic = [USES_RELEASE_EVENT, UPGRADE_HOOK].every((pattern) =>
    templates.some(({ text }) => pattern.test(text)),
  );
  const nameOf = (path: string): string => posix.join(build.folder, path.slice("chart/".length));
  const eventHookFiles = templates
    .filter(
      ({ text }) => text.includes("helm.sh/hook") && USES_RELEASE_EVENT.test(text) && UPGRADE_HOOK.test(text),
    )
    .map(({ path }) => nameOf(path));
  const { objects, warnings: hookWarnings } = hasUpgradeLogic
    ? await runForBothEvents(run, eventHookFiles)
    : { objects: await run(), warnings: [] };
  const warnings = chart.schemaWithExternalRefs
    ? [
        `${posix.join(build.folder, chart.schemaWithExternalRefs)} refers to other documents, which are not fetched, so the values are not checked`,
      ]
    : [];
  for (const [pattern, warning] of CHART_WARNINGS) {
    const template = templates.find(({ text }) => pattern.test(text));
    if (template) warnings.push(`${nameOf(template.path)} ${warning}`);
  }
  return {
    objects,
    warnings: [...warnings, ...hookWarnings],
    passwords: passwordsIn([...values.toReversed(), ...defaults]),
    readsClock: templates.some(({ text }) => /\{\{[^{}]{0,500}?\bnow\b/.test(text)),
    valuesDigest: shortHash(
      toCanonicalJson([values, Buffer.from(source.get("values.yaml")?.data ?? []).toString()]),
    ),
  };
}

/** Gives a fixed name to a hook that has only `generateName`, because hooks are looked up by name later. */
function withHookNamed(document: string): string {
  const [line, indent = "", prefix = ""] =
    /^( +)generateName: *["']?([a-z0-9.-]+)["']? *$/m.exec(document) ?? [];
  return line && document.includes("helm.sh/hook") && !document.includes(`\n${indent}name:`)
    ? document.replace(line, `${indent}name: ${prefix}hook`)
    : document;
}

/**
 * Returns a template that reduces `.Capabilities.APIVersions` to its last `count` entries. Without a cluster, Helm
 * lists every API that it has ever known and appends those from `--api-versions`. A chart must see only the
 * appended ones.
 */
function onlyLastApis(count: number): string {
  const apis = `(slice .Capabilities.APIVersions (sub (len .Capabilities.APIVersions) ${count}))`;
  const version = ["Version", "GitVersion", "String", "Major", "Minor"]
    .map((field) => `"${field}" .Capabilities.KubeVersion.${field}`)
    .join(" ");
  return `{{- $_ := set . "Capabilities" (dict "KubeVersion" (dict ${version}) "HelmVersion" .Capabilities.HelmVersion "APIVersions" ${apis}) -}}`;
}

function readOutput(output: string, { folder }: Build, limits: Limits): ParsedObject[] {
  const context = newParseContext(limits);
  const objects = output.split(/^(?=---\n# Source: )/m).flatMap((document) => {
    const file = posix.join(folder, /^---\n# Source: [^/]*\/(.*)/.exec(document)?.[1] ?? "templates");
    // Line numbers refer to the rendered output, not to the template.
    return readObjects(`${file} (as rendered)`, Buffer.from(withHookNamed(document)), context).map(
      ({ object }) => ({
        object,
        place: { file },
      }),
    );
  });
  failOnErrors(context.problems);
  // Subcharts often ship the same CRD.
  const distinct = new Map(
    objects.map((parsed, index) => [
      parsed.object.kind === "CustomResourceDefinition" ? toCanonicalJson(parsed.object) : index,
      parsed,
    ]),
  );
  return [...distinct.values()].filter(({ object }) => !isHook(object) || hookEventsOf(object).length > 0);
}
