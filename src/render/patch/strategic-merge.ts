import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";

/** The lists in built-in kinds that are merged item by item, each with the field that identifies an item. */
const MERGE_KEYS = new Map([
  ...[
    "containers",
    "initContainers",
    "ephemeralContainers",
    "env",
    "volumes",
    "imagePullSecrets",
    "secrets",
    "webhooks",
  ].map((field) => [field, "name"] as const),
  ...["resourceClaims", "schedulingGates", "matchConditions"].map((field) => [field, "name"] as const),
  ["volumeMounts", "mountPath"],
  ["volumeDevices", "devicePath"],
  ["hostAliases", "ip"],
  ["topologySpreadConstraints", "topologyKey"],
  ["ownerReferences", "uid"],
]);

const DIRECTIVE = "$patch";

function mergeKeyOf(kind: string, path: string[]): string | undefined {
  const [field = "", parent = ""] = path.toReversed();
  if (field !== "ports") return MERGE_KEYS.get(field);
  if (/containers$/i.test(parent)) return "containerPort";
  return kind === "Service" ? "port" : undefined;
}

/**
 * Returns the object with a strategic merge patch applied, or undefined if the patch deletes it. The inputs are not
 * modified. `kind` is undefined for a custom resource: its lists are replaced, as in Kustomize without a schema.
 */
export function strategicMerge(
  object: JsonObject,
  patch: JsonObject,
  kind: string | undefined,
): JsonObject | undefined {
  function merge(original: Json | undefined, change: Json | undefined, path: string[]): Json | undefined {
    if (Array.isArray(change)) return mergeList(Array.isArray(original) ? original : [], change, path);
    if (!isJsonObject(change)) return change ?? undefined;
    if (change[DIRECTIVE] === "delete") return undefined;
    const fields = new Map(
      Object.entries(isJsonObject(original) && change[DIRECTIVE] !== "replace" ? original : {}),
    );
    for (const [key, value] of Object.entries(change))
      if (key !== DIRECTIVE) fields.set(key, merge(fields.get(key), value, [...path, key]));
    return Object.fromEntries([...fields].filter(([, value]) => value !== undefined));
  }

  function mergeList(original: Json[], change: Json[], path: string[]): Json[] {
    const isMarker = (item: Json): boolean =>
      isJsonObject(item) && item[DIRECTIVE] === "replace" && Object.keys(item).length === 1;
    const items = change.filter((item) => !isMarker(item));
    const key = kind === undefined || items.length < change.length ? undefined : mergeKeyOf(kind, path);
    if (!key) return items;
    const identity = (item: Json): Json | undefined => (isJsonObject(item) ? item[key] : undefined);
    const protocol = (item: Json): Json => (isJsonObject(item) ? item.protocol : undefined) ?? "TCP";
    const isSame = (one: Json, other: Json): boolean =>
      identity(one) === identity(other) && protocol(one) === protocol(other);
    // The patch's items come first, as they do in Kustomize.
    return [
      ...items
        .map((item) =>
          merge(
            original.find((existing) => isSame(existing, item)),
            item,
            path,
          ),
        )
        .filter((item) => item !== undefined),
      ...original.filter((existing) => !items.some((item) => isSame(existing, item))),
    ];
  }

  return merge(object, patch, []) as JsonObject | undefined;
}
