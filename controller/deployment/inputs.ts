import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { dataOf, describeId, idOf, isSecret, type KubeObject } from "../../schemas/external/object.ts";
import type { Json, JsonObject } from "../../schemas/json.ts";
import { DEFAULT_LIMITS } from "../../schemas/limits.ts";
import { VariableName } from "../../schemas/stored/bundlefile.ts";
import { compileExpression } from "../../src/base/cel.ts";
import { shortHash } from "../../src/base/digest.ts";
import { Failure } from "../../src/base/failure.ts";
import { toCanonicalJson } from "../../src/base/json.ts";
import { leavesOf, secretValuesIn } from "../../src/base/redact.ts";
import { SECRET } from "../../src/kube/resource-types.ts";
import { newParseContext, readDocuments } from "../../src/manifest/yaml/documents.ts";
import type { RenderInputs } from "../../src/render/load.ts";
import { withBuiltIns } from "../../src/render/variables/built-ins.ts";
import { type ObjectReader, readReferenced, requireReferenced } from "../runtime/object-reader.ts";
import type { ReconcileContext } from "../runtime/reconciler.ts";
import type { TargetInfo } from "./cluster.ts";

export interface InputStores {
  secrets: ObjectReader;
  configMaps: ObjectReader;
}

export interface Inputs {
  render: RenderInputs;
  defaultNamespace: string | undefined;
  /** The ConfigMaps and Secrets of `variablesFrom` that exist. */
  sources: KubeObject[];
  /** The Secrets to copy, as they will be in the target. */
  copies: KubeObject[];
  /** The UIDs of the Secrets that are copied. */
  originals: Set<string | undefined>;
  /**
   * A hash of all input that can change without a change to the spec. It covers the resourceVersions of Secrets, never
   * their values.
   */
  digest: string;
}

type Source = NonNullable<BundleDeployment["spec"]["variablesFrom"]>[number];
type Reader = Pick<ReconcileContext, "track" | "addSecrets">;

/** Reads everything that a deployment adds to its bundle. All objects come from the deployment's own namespace. */
export async function readInputs(
  { metadata: { namespace }, spec }: BundleDeployment,
  targetInfo: TargetInfo,
  stores: InputStores,
  ctx: Reader,
): Promise<Inputs> {
  const {
    path,
    parts,
    substitution,
    objects,
    patches,
    helm,
    variables = [],
    variablesFrom = [],
    secrets = [],
  } = spec;
  const { builtIns } = targetInfo;
  const substitute = (name: string, field: string): string =>
    withBuiltIns(name, builtIns, `spec.${field}`) as string;
  const read = (
    { secretRef, configMapRef, optional }: Source,
    field: string,
  ): Promise<KubeObject | undefined> =>
    (optional ? readReferenced : requireReferenced)(
      secretRef ? stores.secrets : stores.configMaps,
      namespace,
      substitute((secretRef ?? configMapRef)?.name ?? "", field),
      ctx,
    );

  const sources = (await Promise.all(variablesFrom.map((source) => read(source, "variablesFrom")))).filter(
    (object) => object !== undefined,
  );
  const originals = await Promise.all(
    secrets.map(({ from }) => requireReferenced(stores.secrets, namespace, substitute(from, "secrets"), ctx)),
  );
  const copies = originals.map(({ type, data, metadata }, index): KubeObject => {
    const { namespace: to, name } = secrets[index]?.to ?? {};
    return {
      apiVersion: SECRET.apiVersion,
      kind: SECRET.kind,
      metadata: {
        namespace: to && substitute(to, "secrets"),
        name: name ? substitute(name, "secrets") : metadata.name,
      },
      type,
      data,
    };
  });
  ctx.addSecrets(secretValuesIn([...sources, ...copies]));
  const valuesFrom = helm?.valuesFrom ?? [];
  const valuesSources = await Promise.all(valuesFrom.map((source) => read(source, "helm.valuesFrom")));
  const valuesFiles = valuesFrom.map((source, index) => readValuesFile(valuesSources[index], source, ctx));
  const values = Object.fromEntries(
    variables.map((variable) => [variable.name, valueOf(variable, targetInfo)]),
  );
  const versions = [...sources, ...originals, ...valuesSources].map(
    (object) => object?.metadata.resourceVersion,
  );

  return {
    render: {
      path: path && substitute(path, "path"),
      parts,
      substitution,
      builtIns,
      valuesFromSources: Object.fromEntries(
        sources.flatMap(dataOf).filter(([key]) => VariableName.safeParse(key).success),
      ),
      values,
      objects,
      patches,
      imageMirrors: spec.imageMirrors?.map(({ from, to }) => ({
        from: substitute(from, "imageMirrors"),
        to: substitute(to, "imageMirrors"),
      })),
      helm: helm && {
        releaseName: helm.releaseName && substitute(helm.releaseName, "helm.releaseName"),
        values: helm.values as JsonObject | undefined,
        valuesFiles: valuesFiles.flat(),
      },
    },
    defaultNamespace: spec.defaultNamespace && substitute(spec.defaultNamespace, "defaultNamespace"),
    sources,
    copies,
    originals: new Set(originals.map(({ metadata }) => metadata.uid)),
    digest: shortHash(toCanonicalJson([builtIns, values, versions])),
  };
}

function readValuesFile(
  object: KubeObject | undefined,
  { key = "values.yaml", optional }: Source & { key?: string | undefined },
  ctx: Reader,
): { name: string; text: string }[] {
  const text = object && new Map(dataOf(object)).get(key);
  if (!object || (text === undefined && optional)) return [];
  const name = `${describeId(idOf(object))}, key ${key}`;
  if (text === undefined)
    throw new Failure(
      "InvalidSpec",
      `${describeId(idOf(object))} has no key "${key}"; add it, or set key in spec.helm.valuesFrom`,
    );
  if (isSecret(object))
    ctx.addSecrets(
      leavesOf(
        readDocuments(name, Buffer.from(text), newParseContext(DEFAULT_LIMITS)).map(({ value }) => value),
      ),
    );
  return [{ name, text }];
}

function valueOf(
  { name, value, expression }: { name: string; value?: unknown; expression?: string | undefined },
  { builtIns, scope }: TargetInfo,
): Json {
  const what = `the variable ${name}`;
  if (expression === undefined) return withBuiltIns(value as Json, builtIns, what);
  const invalid = (problem: string): Failure =>
    new Failure("InvalidSpec", `the expression of ${what} ${problem}`, { permanent: true });
  if (!scope) throw invalid("needs a Cluster to read; set a value, or use target.cluster");
  const result = compileExpression(expression, `the expression of ${what}`)(scope);
  if ("error" in result)
    throw invalid(
      `cannot be evaluated for this cluster: ${result.error}; fix it, or guard the field with has()`,
    );
  if (result.value === null) throw invalid("returns null for this cluster; make it return a value");
  return result.value;
}
