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

/** An object that is ready to send, with its resource type and namespace resolved. */
export interface DesiredObject extends ApplyAnnotations {
  id: ObjectId;
  type: ResourceType;
  object: KubeObject;
  hash: string;
  /** The name of its CRD, if that is in the same bundle. */
  definedBy: string | undefined;
  /** JSON Pointers to the fields that keep their live values. */
  ignored: string[];
  /** The field managers that may take it over. */
  handOverTo: string[];
  role: Role;
}

export interface ResolveOptions {
  defaultNamespace?: string | undefined;
  ignoreFields?: IgnoredFields[] | undefined;
  handOver?: HandOver | undefined;
  /** The role of each object, by index. The default is `bundle`. */
  roles?: Role[] | undefined;
}

export interface DesiredState {
  objects: DesiredObject[];
  hooks: DesiredObject[];
  /** The Jobs that run as Machine hooks. They are never applied with the other objects. */
  machineJobs: KubeObject[];
  /** The objects of kinds that the cluster does not know. */
  unknownKinds: (ObjectFailure & { hook?: KubeObject | undefined })[];
  /** A hash of the content. */
  digest: string;
}

export function kindNotServed({ apiVersion, kind }: Pick<ResourceType, "apiVersion" | "kind">): Failure {
  return new Failure(
    "KindNotServed",
    `the cluster does not serve ${kind} in ${apiVersion}; install its CRD first, or use a version that the cluster has`,
  );
}

/**
 * Resolves each object's type and namespace. An object of an unknown kind is reported, and does not stop the others.
 */
export async function resolveObjects(
  objects: KubeObject[],
  discovery: Discovery,
  { defaultNamespace = "default", ignoreFields = [], handOver, roles }: ResolveOptions,
): Promise<DesiredState> {
  const ignores = ignoreFields.map(({ target = {}, paths }) => ({ selects: matcherFor(target), paths }));
  const exceptions = handOver?.except?.map(matcherFor) ?? [];
  const defined = new Map(objects.filter((object) => isOfType(object, CRD)).flatMap(typesDefinedBy));
  // Start all discovery requests first, so that they run in parallel.
  await Promise.allSettled(
    objects
      .filter(({ apiVersion, kind }) => !defined.has(`${apiVersion}/${kind}`))
      .map(({ apiVersion, kind }) => discovery.find(apiVersion, kind)),
  );
  const results = await mapYielding(
    objects,
    async (source, index): Promise<DesiredObject | DesiredState["unknownKinds"][number]> => {
      const annotations = applyAnnotationsOf(source);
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
          ...annotations,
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
  const resolved = results.filter((result) => "object" in result);
  const machineJobs = resolved.map(({ object }) => object).filter((object) => machineHookOf(object));
  const desired = resolved.filter(({ role, object }) => role !== "hook" && !machineJobs.includes(object));
  const seen = new Set<string>();
  for (const { id } of desired) {
    if (seen.has(idKey(id))) {
      const message = `${describeId(id)} is in the bundle twice, after the default namespace is applied; remove one of them`;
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
    objects: desired,
    machineJobs,
    hooks: resolved.filter(({ role }) => role === "hook"),
    unknownKinds: results.filter((result) => "failure" in result),
    digest,
  };
}

function typesDefinedBy(crd: KubeObject): [string, { type: ResourceType; name: string }][] {
  const group = textAt(crd, "spec", "group");
  const kind = textAt(crd, "spec", "names", "kind");
  const plural = textAt(crd, "spec", "names", "plural");
  if (!group || !kind || !plural) return [];
  return objectsAt(crd, "spec", "versions").map((version) => {
    const apiVersion = `${group}/${textAt(version, "name") ?? ""}`;
    const type = { apiVersion, kind, plural, namespaced: textAt(crd, "spec", "scope") === "Namespaced" };
    return [`${apiVersion}/${kind}`, { type, name: crd.metadata.name }];
  });
}
