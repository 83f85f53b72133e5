import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { isJsonObject, type JsonObject } from "../../schemas/json.ts";
import { isOfType, SECRET } from "../kube/resource-types.ts";
import { isOwnerAnnotation } from "./ownership/owner.ts";

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
const SERVER_SET = new Set([
  "uid",
  "resourceVersion",
  "generation",
  "selfLink",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "managedFields",
]);

/** Returns a copy of the object in the form that server-side apply needs to do what the manifest's author intends. */
export function normalize(object: KubeObject, namespace: string | undefined): KubeObject {
  // Manifests that were exported from a cluster contain server-set fields and another owner's annotations.
  const metadata = without(object.metadata, (key) => SERVER_SET.has(key));
  const annotations = without(
    object.metadata.annotations ?? {},
    (key) => key === LAST_APPLIED || key === ANNOTATIONS.passedOn.key || isOwnerAnnotation(key),
  );
  const prepared = { ...object, metadata: { ...metadata, namespace, annotations } } as KubeObject;

  // Convert stringData to data. Otherwise a key that is later removed from stringData would stay in the Secret.
  if (isOfType(object, SECRET) && isJsonObject(object.stringData)) {
    const entries = Object.entries(object.stringData);
    if (entries.every(([, value]) => typeof (value ?? "") === "string")) {
      const encoded = entries.map(([key, value]) => [
        key,
        Buffer.from((value ?? "") as string).toString("base64"),
      ]);
      prepared.data = {
        ...(object.data as JsonObject | undefined),
        ...(Object.fromEntries(encoded) as JsonObject),
      };
      delete prepared.stringData;
    }
  }
  // A controller writes the rules of an aggregated ClusterRole. Applying them too would cause endless conflicts.
  if (object.kind === "ClusterRole" && object.aggregationRule) delete prepared.rules;
  return prepared;
}

export function withAnnotations(object: KubeObject, added: Record<string, string>): KubeObject {
  return {
    ...object,
    metadata: { ...object.metadata, annotations: { ...object.metadata.annotations, ...added } },
  };
}

function without(fields: JsonObject, isExcluded: (key: string) => boolean): JsonObject {
  return Object.fromEntries(Object.entries(fields).filter(([key]) => !isExcluded(key)));
}
