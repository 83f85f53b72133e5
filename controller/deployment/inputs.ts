import type { BundleDeployment } from "../../schemas/bundle-deployment.ts";
import { VariableName } from "../../schemas/bundlefile.ts";
import type { Json } from "../../schemas/json.ts";
import { dataOf, type KubeObject } from "../../schemas/object.ts";
import { secretValuesIn } from "../../src/concealment.ts";
import { SECRET } from "../../src/kube/types.ts";
import type { RenderInputs } from "../../src/render/survey.ts";
import type { Pass } from "../runtime/reconciler.ts";
import { readReferenced, type Referenced, requireReferenced } from "../runtime/references.ts";

export interface InputStores {
  secrets: Referenced;
  configMaps: Referenced;
}

export interface Inputs {
  render: RenderInputs;
  /** The Secrets to copy, as they will be in the target. */
  copies: KubeObject[];
}

type Reader = Pick<Pass, "dependOn" | "conceal">;

/** Gathers all that a deployment adds to its bundle, from its own namespace. */
export async function readInputs(
  { metadata: { namespace }, spec }: BundleDeployment,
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
  const sources = await Promise.all(
    variablesFrom.map(({ secretRef, configMapRef, optional }) =>
      (optional ? readReferenced : requireReferenced)(
        secretRef ? stores.secrets : stores.configMaps,
        namespace,
        (secretRef ?? configMapRef)?.name ?? "",
        pass,
      ),
    ),
  ).then((found) => found.filter((object) => object !== undefined));
  const copies = await Promise.all(
    secrets.map(async ({ from, to }): Promise<KubeObject> => {
      const { type, data } = await requireReferenced(stores.secrets, namespace, from, pass);
      return {
        apiVersion: SECRET.apiVersion,
        kind: SECRET.kind,
        metadata: { ...to, name: to.name ?? from },
        type,
        data,
      };
    }),
  );
  pass.conceal(secretValuesIn([...sources, ...copies]));

  const offered = Object.fromEntries(
    sources.flatMap(dataOf).filter(([key]) => VariableName.safeParse(key).success),
  );
  const values = Object.fromEntries(variables.map(({ name, value }) => [name, value as Json]));
  return { render: { path, parts, substitution, offered, values, objects, patches, imageMirrors }, copies };
}
