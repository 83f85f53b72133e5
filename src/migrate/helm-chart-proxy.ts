import { BUNDLE_SET, BundleSetSpec } from "../../schemas/api/bundle-set.ts";
import { BUNDLE } from "../../schemas/api/bundle.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { isJsonObject, type Json, type JsonObject } from "../../schemas/json.ts";
import type { Limits } from "../../schemas/limits.ts";
import { textAt, valueAt } from "../base/json.ts";
import { isError } from "../manifest/problem.ts";
import { newParseContext, readDocuments, type ScalarUse } from "../manifest/yaml/documents.ts";
import { type Conversion, plainMetadata } from "./conversion.ts";

export interface ProxyOptions {
  /** The OCI registry to which the user will push charts from an HTTP Helm repository. */
  registry: string | undefined;
  limits: Limits;
}

/** The template expressions that have a matching built-in variable. The keys are written without spaces. */
const BUILT_INS: Record<string, string | undefined> = {
  ".Cluster.metadata.name": "CLUSTER_NAME",
  ".Cluster.metadata.namespace": "CLUSTER_NAMESPACE",
  ".Cluster.spec.controlPlaneEndpoint.host": "CONTROL_PLANE_HOST",
  "index.Cluster.spec.clusterNetwork.pods.cidrBlocks0": "POD_CIDR",
  "index.Cluster.spec.clusterNetwork.services.cidrBlocks0": "SERVICE_CIDR",
};
const ROOTS: Record<string, string | undefined> = {
  Cluster: "cluster",
  ControlPlane: "controlPlane",
  InfraCluster: "infrastructure",
};
/** The options that need no note, because they are converted or a deployment already behaves that way. */
const COVERED_OPTIONS = [
  "wait",
  "waitForJobs",
  "timeout",
  "enableClientCache",
  "takeOwnership",
  "install.createNamespace",
  "install.includeCRDs",
  "upgrade.maxHistory",
  "upgrade.resetValues",
];

export function convertHelmChartProxy(proxy: KubeObject, { registry, limits }: ProxyOptions): Conversion {
  const field = (...path: string[]): string | undefined => textAt(proxy, "spec", ...path) || undefined;
  const repository = field("repoURL") ?? "";
  const chart = field("chartName") ?? "";
  const version = field("version");
  const releaseName = field("releaseName");
  const isOci = repository.startsWith("oci://");
  const ociRepository = (isOci ? repository : registry)?.replace(/\/+$/, "");
  if (!ociRepository)
    return {
      resources: [],
      notes: [
        `the HelmChartProxy is not converted: ${repository} is not an OCI registry; set --registry to the registry to which you will push the chart`,
      ],
    };
  const { values, variables, untranslated } = translateValues(field("valuesTemplate") ?? "", limits);
  const clusterSelector = valueAt(proxy, "spec", "clusterSelector");
  const isOnce = field("reconcileStrategy") === "InstallOnce";

  const possibleNotes: [applies: unknown, note: string][] = [
    [
      !isOci,
      `push the chart first: helm pull ${chart} --repo ${repository}${version ? ` --version ${version}` : ""}, then helm push to ${ociRepository}`,
    ],
    [
      untranslated,
      `valuesTemplate is not translated (${untranslated ?? ""}), so the set is suspended; write spec.template.spec.helm.values, with an expression for each list or condition`,
    ],
    [
      !version,
      "the HelmChartProxy has no version, so the Bundle follows the newest one; set a range in spec.ref.semver",
    ],
    [
      field("valuesTemplate")?.includes("${"),
      "the values contain a literal ${…}, which will be replaced if a variable has that name; write $${…} to keep it",
    ],
    [
      !releaseName,
      "the Helm releases have generated names and cannot be adopted, so the set is suspended; uninstall them first",
    ],
    [
      !BundleSetSpec.shape.clusterSelector.safeParse(clusterSelector).success,
      "a BundleSet's clusterSelector may not be empty; select a label that the clusters share",
    ],
    [
      field("credentials", "secret", "name"),
      'the credentials Secret must be in the same namespace as the Bundle, with the credentials under the key ".dockerconfigjson"',
    ],
    [
      valueAt(proxy, "spec", "tlsConfig", "insecureSkipTLSVerify"),
      "tlsConfig.insecureSkipTLSVerify is not translated; set spec.certSecretRef in the Bundle",
    ],
    ...enabledOptions(valueAt(proxy, "spec", "options"), "")
      .filter((name) => !COVERED_OPTIONS.includes(name))
      .map((name): [boolean, string] => [true, `options.${name} is not translated`]),
    [
      true,
      "deleting the HelmChartProxy uninstalls its releases; before you delete it, wait until the set is Ready, stop the Helm add-on provider, and delete the sh.helm.release.v1 Secrets of these releases in each cluster",
    ],
  ];
  const named = (name: string | undefined): JsonObject | undefined => (name ? { name } : undefined);
  const metadata = plainMetadata(proxy);
  const source = {
    url: `${ociRepository}/${chart}`,
    ref: { semver: version ?? "*" },
    secretRef: named(field("credentials", "secret", "name")),
    certSecretRef: named(field("tlsConfig", "caSecret", "name")),
  };
  const spec = {
    defaultNamespace: field("namespace") ?? "default",
    createNamespace: valueAt(proxy, "spec", "options", "install", "createNamespace") !== false,
    mode: isOnce ? "InstallOnce" : undefined,
    timeout: field("options", "timeout"),
    variables: variables.length > 0 ? variables : undefined,
    helm: { releaseName, values },
  };
  const set = {
    suspend: untranslated || !releaseName ? true : undefined,
    clusterSelector,
    bundles: [{ name: proxy.metadata.name }],
    onUnselect: isOnce ? "Orphan" : "Delete",
    template: { spec },
  };
  return {
    resources: [
      { apiVersion: BUNDLE.apiVersion, kind: BUNDLE.kind, metadata, spec: source },
      { apiVersion: BUNDLE_SET.apiVersion, kind: BUNDLE_SET.kind, metadata, spec: set },
    ],
    notes: possibleNotes.filter(([applies]) => applies).map(([, note]) => note),
  };
}

function enabledOptions(value: Json | undefined, path: string): string[] {
  if (!isJsonObject(value)) return value ? [path] : [];
  return Object.entries(value).flatMap(([key, item]) => enabledOptions(item, path ? `${path}.${key}` : key));
}

/**
 * Converts `valuesTemplate` to Helm values and variables, but only if each template action reads a single field. A
 * partly converted template would give the chart wrong values.
 */
function translateValues(
  template: string,
  limits: Limits,
): { values?: JsonObject | undefined; variables: JsonObject[]; untranslated?: string | undefined } {
  const expressions = new Map<string, string>();
  const unsupported: string[] = [];
  const text = template.replaceAll(/\{\{(.*?)\}\}/gs, (action, inside: string) => {
    const [pipeline = "", filter] = inside.split("|").map((part) => part.trim());
    const [, root = "", path = ""] = /^\.(\w+)((?:\.[A-Za-z_]\w*)+)$/.exec(pipeline) ?? [];
    const builtIn = BUILT_INS[pipeline.replaceAll(/\s/g, "")];
    const name = builtIn ?? (root + path).replaceAll(".", "_").toUpperCase();
    if ((!builtIn && !ROOTS[root]) || inside.split("|").length > 2 || (filter ?? "quote") !== "quote")
      unsupported.push(action);
    else if (!builtIn) expressions.set(name, `${ROOTS[root] ?? ""}${path}`);
    return filter ? `"\${${name}}"` : `\${${name}}`;
  });
  if (unsupported[0]) return { variables: [], untranslated: unsupported[0].replaceAll(/\s+/g, " ") };

  // Quotes are lost when the values become JSON, so the expression of a quoted field converts it with `string()`.
  const quoted = new Set<string>();
  const context = {
    ...newParseContext(limits),
    substitute: (use: ScalarUse) => void quoted.add(use.mayBeTyped ? "" : use.text),
  };
  const [document] = readDocuments("valuesTemplate", Buffer.from(text), context);
  const error = context.problems.find(isError);
  if (error || (document && !isJsonObject(document.value)))
    return { variables: [], untranslated: error?.message ?? "the template is not a YAML mapping" };
  const variables = [...expressions].map(([name, expression]) => ({
    name,
    expression: quoted.has(`\${${name}}`) ? `string(${expression})` : expression,
  }));
  return { values: document?.value as JsonObject | undefined, variables };
}
