import type { BundleDeployment } from "../../schemas/bundle-deployment.ts";
import { VariableName } from "../../schemas/bundlefile.ts";
import type { Json } from "../../schemas/json.ts";
import { dataOf, type KubeObject } from "../../schemas/object.ts";
import { secretValuesIn } from "../../src/concealment.ts";
import { compileExpression } from "../../src/expression.ts";
import { Failure } from "../../src/failure.ts";
import { SECRET } from "../../src/kube/types.ts";
import { withBuiltIns } from "../../src/render/built-ins.ts";
import type { RenderInputs } from "../../src/render/survey.ts";
import type { Pass } from "../runtime/reconciler.ts";
import { readReferenced, type Referenced, requireReferenced } from "../runtime/references.ts";
import type { TargetFacts } from "./cluster-target.ts";

export interface InputStores {
  secrets: Referenced;
  configMaps: Referenced;
}

export interface Inputs {
  render: RenderInputs;
  defaultNamespace: string | undefined;
  /** The Secrets to copy, as they will be in the target. */
  copies: KubeObject[];
  /** The UIDs of their originals. */
  originals: Set<string | undefined>;
}

type Reader = Pick<Pass, "dependOn" | "conceal">;

/** Gathers all that a deployment adds to its bundle, from its own namespace. */
export async function readInputs(
  { metadata: { namespace }, spec }: BundleDeployment,
  facts: TargetFacts,
  stores: InputStores,
  pass: Reader,
): Promise<Inputs> {
  const {
    path,
    parts,
    substitution,
    objects,
    patches,
    imageMirrors,
    variables = [],
    variablesFrom = [],
    secrets = [],
  } = spec;
  const { builtIns } = facts;
  const named = (name: string, field: string): string => withBuiltIns(name, builtIns, field) as string;
  const sources = await Promise.all(
    variablesFrom.map(({ secretRef, configMapRef, optional }) =>
      (optional ? readReferenced : requireReferenced)(
        secretRef ? stores.secrets : stores.configMaps,
        namespace,
        named((secretRef ?? configMapRef)?.name ?? "", "spec.variablesFrom"),
        pass,
      ),
    ),
  ).then((found) => found.filter((object) => object !== undefined));
  const originals = new Set<string | undefined>();
  const copies = await Promise.all(
    secrets.map(async ({ to, ...copy }): Promise<KubeObject> => {
      const from = named(copy.from, "spec.secrets");
      const { type, data, metadata } = await requireReferenced(stores.secrets, namespace, from, pass);
      originals.add(metadata.uid);
      return {
        apiVersion: SECRET.apiVersion,
        kind: SECRET.kind,
        metadata: {
          namespace: to.namespace && named(to.namespace, "spec.secrets"),
          name: named(to.name ?? from, "spec.secrets"),
        },
        type,
        data,
      };
    }),
  );
  pass.conceal(secretValuesIn([...sources, ...copies]));

  const offered = Object.fromEntries(
    sources.flatMap(dataOf).filter(([key]) => VariableName.safeParse(key).success),
  );
  const values = Object.fromEntries(variables.map((variable) => [variable.name, valueOf(variable, facts)]));
  const mirrors = imageMirrors?.map(({ from, to }) => ({
    from: named(from, "spec.imageMirrors"),
    to: named(to, "spec.imageMirrors"),
  }));
  return {
    render: {
      path: path && named(path, "spec.path"),
      parts,
      substitution,
      builtIns,
      offered,
      values,
      objects,
      patches,
      imageMirrors: mirrors,
    },
    defaultNamespace: spec.defaultNamespace && named(spec.defaultNamespace, "spec.defaultNamespace"),
    copies,
    originals,
  };
}

function valueOf(
  { name, value, expression }: { name: string; value?: unknown; expression?: string | undefined },
  { builtIns, scope }: TargetFacts,
): Json {
  const what = `the variable ${name}`;
  if (expression === undefined) return withBuiltIns(value as Json, builtIns, what);
  const refuse = (problem: string): Failure =>
    new Failure("InvalidSpec", `the expression of ${what} ${problem}`, { permanent: true });
  if (!scope) throw refuse("needs a Cluster to read; give it a value, or use target.cluster");
  const result = compileExpression(expression, `the expression of ${what}`)(scope);
  if ("error" in result)
    throw refuse(
      `cannot be evaluated for this cluster: ${result.error}; mend it, or guard the field with has()`,
    );
  if (result.value === null) throw refuse("gives null for this cluster; make it give a value");
  return result.value;
}
