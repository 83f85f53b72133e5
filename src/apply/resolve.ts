import type { HandOver, IgnoredFields } from "../../schemas/api/bundle-deployment.ts";
import {
  describeId,
  idKey,
  idOf,
  type KubeObject,
  type ObjectId,
  type ResourceType,
  type Role,
} from "../../schemas/external/object.ts";
import { mapYielding } from "../base/concurrency.ts";
import { shortHash } from "../base/digest.ts";
import { Failure } from "../base/failure.ts";
import { objectsAt, textAt, toCanonicalJson } from "../base/json.ts";
import type { Discovery } from "../kube/discovery.ts";
import { CRD, isOfType } from "../kube/resource-types.ts";
import { matcherFor } from "../manifest/patch-target.ts";
import { type ApplyAnnotations, applyAnnotationsOf, machineHookOf } from "./annotations.ts";
import { asObjectFailure, type ObjectFailure } from "./context.ts";
import { normalize } from "./normalize.ts";

/** An object that is ready to send, with its place in the cluster. */
export interface DesiredObject extends ApplyAnnotations {
  id: ObjectId;
  type: ResourceType;
  object: KubeObject;
  hash: string;
  /** The name of its CRD, if that is in the same bundle. */
  definedBy: string | undefined;
  /** JSON Pointers to the fields that are left to others. */
  ignored: string[];
  /** The field managers that may take it over. */
  handOverTo: string[];
  role: Role;
}

export interface ResolveOptions {
  defaultNamespace?: string | undefined;
  ignoreFields?: IgnoredFields[] | undefined;
  handOver?: HandOver | undefined;
  /** Of each object. The default is `bundle`. */
  roles?: Role[] | undefined;
}

export interface DesiredState {
  objects: DesiredObject[];
  hooks: DesiredObject[];
  /** They are run for Machines, and never applied. */
  machineJobs: KubeObject[];
  /** The objects of kinds that the cluster does not know. */
  unknownKinds: (ObjectFailure & { hook?: KubeObject | undefined })[];
  /** Equal for equal content. */
  digest: string;
}

export function kindNotServed({ apiVersion, kind }: Pick<ResourceType, "apiVersion" | "kind">): Failure {
  return new Failure(
    "KindNotServed",
    `the cluster does not serve ${kind} in ${apiVersion}; install its CRD first, or use a version that the cluster has`,
  );
}

/** Settles each object's type and namespace. One of an unknown kind is a failure that the others outlive. */
export async function resolveObjects(
  objects: KubeObject[],
  discovery: Discovery,
  { defaultNamespace = "default", ignoreFields = [], handOver, roles }: ResolveOptions,
): Promise<DesiredState> {
  const ignores = ignoreFields.map(({ target = {}, paths }) => ({ selects: matcherFor(target), paths }));
  const exceptions = handOver?.except?.map(matcherFor) ?? [];
  const defined = new Map(objects.filter((object) => isOfType(object, CRD)).flatMap(typesDefinedBy));
  // Asked together first, so that the round trips overlap.
  await Promise.allSettled(
    objects
      .filter(({ apiVersion, kind }) => !defined.has(`${apiVersion}/${kind}`))
      .map(({ apiVersion, kind }) => discovery.find(apiVersion, kind)),
  );
  const results = await mapYielding(
    objects,
    async (source, index): Promise<DesiredObject | DesiredState["unknownKinds"][number]> => {
      const directions = applyAnnotationsOf(source);
      try {
        const own = defined.get(`${source.apiVersion}/${source.kind}`);
        const type = own?.type ?? (await discovery.find(source.apiVersion, source.kind));
        if (!type) throw kindNotServed(source);
        const object = normalize(
          source,
          type.namespaced ? source.metadata.namespace || defaultNamespace : undefined,
        );
        const ignored = ignores.flatMap(({ selects, paths }) => (selects(object) ? paths : []));
        return {
          ...directions,
          ignored,
          handOverTo: exceptions.some((selects) => selects(object)) ? [] : (handOver?.managers ?? []),
          role: roles?.[index] ?? "bundle",
          id: idOf(object),
          type,
          object,
          hash: shortHash(toCanonicalJson(object) + ignored.join()),
          definedBy: own?.name,
        };
      } catch (error) {
        return {
          ...asObjectFailure(idOf(source), error),
          hook: roles?.[index] === "hook" ? source : undefined,
        };
      }
    },
  );
  const placed = results.filter((result) => "object" in result);
  const machineJobs = placed.map(({ object }) => object).filter((object) => machineHookOf(object));
  const wanted = placed.filter(({ role, object }) => role !== "hook" && !machineJobs.includes(object));
  const seen = new Set<string>();
  for (const { id } of wanted) {
    if (seen.has(idKey(id))) {
      const message = `${describeId(id)} is in the bundle twice, once its namespace is settled; remove one of them`;
      throw new Failure("InvalidManifest", message, { permanent: true });
    }
    seen.add(idKey(id));
  }
  const digest = shortHash(
    results
      .map((result) => ("hash" in result ? result.hash : idKey(result.id)))
      .sort()
      .join(),
  );
  return {
    objects: wanted,
    machineJobs,
    hooks: placed.filter(({ role }) => role === "hook"),
    unknownKinds: results.filter((result) => "failure" in result),
    digest,
  };
}

function typesDefinedBy(crd: KubeObject): [string, { type: ResourceType; name: string }][] {
  const [group, kind, plural] = [
    textAt(crd, "spec", "group"),
    textAt(crd, "spec", "names", "kind"),
    textAt(crd, "spec", "names", "plural"),
  ];
  if (!group || !kind || !plural) return [];
  return objectsAt(crd, "spec", "versions").map((version) => {
    const apiVersion = `${group}/${textAt(version, "name") ?? ""}`;
    const type = { apiVersion, kind, plural, namespaced: textAt(crd, "spec", "scope") === "Namespaced" };
    return [`${apiVersion}/${kind}`, { type, name: crd.metadata.name }];
  });
}
