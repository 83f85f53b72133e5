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
  /** Where charts from a classic repository will be pushed. */
  registry: string | undefined;
  limits: Limits;
}

/** The template expressions that have a built-in variable, without their spaces. */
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
/** What a deployment does anyway, or what is translated. */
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
  const [repository = "", chart = "", version, releaseName] = [
    "repoURL",
    "chartName",
    "version",
    "releaseName",
  ].map((name) => field(name));
  const isOci = repository.startsWith("oci://");
  const home = (isOci ? repository : registry)?.replace(/\/+$/, "");
  if (!home)
    return {
      resources: [],
      notes: [
        `it is not converted: ${repository} is no OCI registry; say with --registry where you will push the chart`,
      ],
    };
  const { values, variables, untranslated } = translateValues(field("valuesTemplate") ?? "", limits);
  const clusterSelector = valueAt(proxy, "spec", "clusterSelector");
  const isOnce = field("reconcileStrategy") === "InstallOnce";

  const candidates: [isDue: unknown, note: string][] = [
    [
      !isOci,
      `push the chart first: helm pull ${chart} --repo ${repository}${version ? ` --version ${version}` : ""}, then helm push to ${home}`,
    ],
    [
      untranslated,
      `valuesTemplate is not translated (${untranslated ?? ""}), so the set is suspended; write spec.template.spec.helm.values, with an expression for each list or condition`,
    ],
    [!version, "it names no version, so the Bundle follows the newest; give it a range"],
    [
      field("valuesTemplate")?.includes("${"),
      "its values hold a literal ${…}, which is now a variable if one has that name; write $${…} to keep it",
    ],
    [
      !releaseName,
      "its releases have generated names, which cannot be adopted, so the set is suspended; uninstall them first",
    ],
    [
      !BundleSetSpec.shape.clusterSelector.safeParse(clusterSelector).success,
      "a BundleSet's clusterSelector may not be empty; give it a label that the clusters share",
    ],
    [
      field("credentials", "secret", "name"),
      'its credentials must be in the same namespace, under the key ".dockerconfigjson"',
    ],
    [
      valueAt(proxy, "spec", "tlsConfig", "insecureSkipTLSVerify"),
      "tlsConfig.insecureSkipTLSVerify is not translated; give the Bundle a certSecretRef",
    ],
    ...setOptions(valueAt(proxy, "spec", "options"), "")
      .filter((name) => !COVERED_OPTIONS.includes(name))
      .map((name): [boolean, string] => [true, `options.${name} is not translated`]),
    [
      true,
      "deleting it uninstalls its releases; once the set is Ready, first delete their sh.helm.release.v1 Secrets in each cluster, with the Helm add-on provider stopped",
    ],
  ];
  const named = (name: string | undefined): JsonObject | undefined => (name ? { name } : undefined);
  const metadata = plainMetadata(proxy);
  const source = {
    url: `${home}/${chart}`,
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
    notes: candidates.filter(([isDue]) => isDue).map(([, note]) => note),
  };
}

function setOptions(value: Json | undefined, path: string): string[] {
  if (!isJsonObject(value)) return value ? [path] : [];
  return Object.entries(value).flatMap(([key, item]) => setOptions(item, path ? `${path}.${key}` : key));
}

/** Only a template whose actions each read one field is translated: half of one would give a chart wrong values. */
function translateValues(
  template: string,
  limits: Limits,
): { values?: JsonObject | undefined; variables: JsonObject[]; untranslated?: string | undefined } {
  const expressions = new Map<string, string>();
  const others: string[] = [];
  const text = template.replaceAll(/\{\{(.*?)\}\}/gs, (action, inside: string) => {
    const [pipeline = "", filter] = inside.split("|").map((part) => part.trim());
    const [, root = "", path = ""] = /^\.(\w+)((?:\.[A-Za-z_]\w*)+)$/.exec(pipeline) ?? [];
    const builtIn = BUILT_INS[pipeline.replaceAll(/\s/g, "")];
    const name = builtIn ?? (root + path).replaceAll(".", "_").toUpperCase();
    if ((!builtIn && !ROOTS[root]) || inside.split("|").length > 2 || (filter ?? "quote") !== "quote")
      others.push(action);
    else if (!builtIn) expressions.set(name, `${ROOTS[root] ?? ""}${path}`);
    return filter ? `"\${${name}}"` : `\${${name}}`;
  });
  if (others[0]) return { variables: [], untranslated: others[0].replaceAll(/\s+/g, " ") };

  // The values lose their quotes, so a quoted field is made text by its expression.
  const quoted = new Set<string>();
  const reading = {
    ...newParseContext(limits),
    substitute: (use: ScalarUse) => void quoted.add(use.mayBeTyped ? "" : use.text),
  };
  const [document] = readDocuments("valuesTemplate", Buffer.from(text), reading);
  const error = reading.problems.find(isError);
  if (error || (document && !isJsonObject(document.value)))
    return { variables: [], untranslated: error?.message ?? "it is no mapping" };
  const variables = [...expressions].map(([name, expression]) => ({
    name,
    expression: quoted.has(`\${${name}}`) ? `string(${expression})` : expression,
  }));
  return { values: document?.value as JsonObject | undefined, variables };
}
