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

/** The object as it must be sent for server-side apply to do what its author means. The input is not changed. */
export function normalize(object: KubeObject, namespace: string | undefined): KubeObject {
  // Manifests that were exported from a cluster carry these, and another owner's marks.
  const metadata = without(object.metadata, (key) => SERVER_SET.has(key));
  const annotations = without(
    object.metadata.annotations ?? {},
    (key) => key === LAST_APPLIED || key === ANNOTATIONS.passedOn.key || isOwnerAnnotation(key),
  );
  const prepared = { ...object, metadata: { ...metadata, namespace, annotations } } as KubeObject;

  // A key that is later dropped from stringData would stay in the Secret.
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
  // A controller fills in the rules of an aggregated role, and would be fought for them.
  if (object.kind === "ClusterRole" && object.aggregationRule) delete prepared.rules;
  return prepared;
}

export function withAnnotations(object: KubeObject, added: Record<string, string>): KubeObject {
  return {
    ...object,
    metadata: { ...object.metadata, annotations: { ...object.metadata.annotations, ...added } },
  };
}

function without(fields: JsonObject, unwanted: (key: string) => boolean): JsonObject {
  return Object.fromEntries(Object.entries(fields).filter(([key]) => !unwanted(key)));
}
