import type { ResourceDefinition } from "../../schemas/api/resource.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { Failure } from "../../src/base/failure.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { UsageError } from "./usage-error.ts";

export function namesOf({ kind, plural, shortNames }: ResourceDefinition): string[] {
  return [kind.toLowerCase(), plural, ...shortNames, kind.toLowerCase().replace(/^bundle(?=.)/, "")];
}

/**
 * Finds the resource named `KIND/NAME`. `NAME` alone is enough if only one of `kinds` has a resource of that
 * name.
 */
export async function findResource(
  api: KubeApi,
  kinds: ResourceDefinition[],
  namespace: string,
  text: string,
): Promise<{ type: ResourceDefinition; resource: KubeObject }> {
  const [, kind, name = ""] = /^(?:([^/]*)\/)?(.*)$/s.exec(text) ?? [];
  const types = kinds.filter((type) => kind === undefined || namesOf(type).includes(kind.toLowerCase()));
  const forms = kinds.map((type) => `${type.kind.toLowerCase()}/${name || "NAME"}`).join(" or ");
  if (types.length === 0 || !name) throw new UsageError(`write the resource as ${forms}`);
  const results = await Promise.all(
    types.map(async (type) => ({ type, resource: await api.get(type, { namespace, name }) })),
  );
  const [found, other] = results.flatMap(({ type, resource }) => (resource ? [{ type, resource }] : []));
  if (other) throw new UsageError(`several resources are named ${name}; write ${forms}`);
  if (found) return found;
  throw new Failure(
    "InvalidSpec",
    `there is no ${types.map((type) => type.kind).join(" or ")} ${namespace}/${name}; check the name and -n`,
  );
}

export function deletedFailure({ kind, metadata }: KubeObject): Failure {
  return new Failure("InvalidSpec", `the ${kind} ${metadata.name} has been deleted in the meantime`);
}
