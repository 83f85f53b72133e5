import { idKey, idOf, type KubeObject, type ObjectId } from "../../schemas/external/object.ts";
import { compareText } from "../../schemas/file-tree.ts";
import { isJsonObject, type Json } from "../../schemas/json.ts";
import { isSameJson, textAt } from "../base/json.ts";

export type ChangeKind = "added" | "removed" | "changed";

export interface FieldChange {
  /** For example `spec.containers[name=app].image`. */
  path: string;
  /** `before` and `after` are undefined on the side that does not have the field. */
  before?: Json | undefined;
  after?: Json | undefined;
}

export interface ObjectChange extends ObjectId {
  change: ChangeKind;
  /** Empty for an object that is added or removed. */
  fields: FieldChange[];
  /**
   * Set if the object would be adopted. `resets` lists the fields that only its previous installer set; they will
   * be removed or return to their defaults.
   */
  adoption?: { resets: string[] };
}

export const MASK = "***";
/**
 * In a Secret, all fields except these are masked. That includes annotations, which can contain a copy of the data.
 */
const PUBLIC_IN_SECRET = /^(apiVersion|type|immutable|metadata\.labels)\b/;

/** Pairs the items of two collections by key, in the order of the keys. */
export function pairUp<T>(
  before: Map<string, T>,
  after: Map<string, T>,
): [string, T | undefined, T | undefined][] {
  return [...new Set([...before.keys(), ...after.keys()])]
    .sort(compareText)
    .map((key) => [key, before.get(key), after.get(key)]);
}

export function diffObjects(before: KubeObject[], after: KubeObject[]): ObjectChange[] {
  const byId = (objects: KubeObject[]): Map<string, KubeObject> =>
    new Map(objects.map((object) => [idKey(idOf(object)), object]));
  return pairUp(byId(before), byId(after)).flatMap(([, old, next]): ObjectChange[] => {
    const id = idOf((old ?? next) as KubeObject);
    if (!old || !next) return [{ ...id, change: old ? "removed" : "added", fields: [] }];
    const fields = diffValues("", old, next).map((field) => (id.kind === "Secret" ? masked(field) : field));
    return fields.length > 0 ? [{ ...id, change: "changed", fields }] : [];
  });
}

function masked({ path, before, after }: FieldChange): FieldChange {
  const mask = (value: Json | undefined): Json | undefined =>
    value === undefined || PUBLIC_IN_SECRET.test(path) ? value : MASK;
  return { path, before: mask(before), after: mask(after) };
}

function diffValues(path: string, before: Json | undefined, after: Json | undefined): FieldChange[] {
  if (isJsonObject(before) && isJsonObject(after)) {
    const step = (key: string): string =>
      /^[\w-]+$/.test(key) ? `${path && "."}${key}` : `[${JSON.stringify(key)}]`;
    return pairUp(new Map(Object.entries(before)), new Map(Object.entries(after))).flatMap(
      ([key, old, next]) => diffValues(path + step(key), old, next),
    );
  }
  if (Array.isArray(before) && Array.isArray(after)) return diffLists(path, before, after);
  return before === after ? [] : [{ path, before, after }];
}

/** Matches items by name if they have one, so that adding a container does not show all containers as changed. */
function diffLists(path: string, before: Json[], after: Json[]): FieldChange[] {
  const old = byName(before);
  const next = byName(after);
  if (!old || !next) {
    if (before.length === after.length && before.every(isJsonObject))
      return before.flatMap((item, index) => diffValues(`${path}[${index}]`, item, after[index]));
    return isSameJson(before, after) ? [] : [{ path, before, after }];
  }
  const oldOrder = [...old.keys()].filter((name) => next.has(name));
  const nextOrder = [...next.keys()].filter((name) => old.has(name));
  return [
    ...diffLists(`${path}[*].name`, oldOrder, nextOrder),
    ...pairUp(old, next).flatMap(([name, left, right]) => diffValues(`${path}[name=${name}]`, left, right)),
  ];
}

function byName(items: Json[]): Map<string, Json> | undefined {
  const named = new Map(items.map((item) => [textAt(item, "name") ?? "", item]));
  return items.length > 0 && named.size === items.length && !named.has("") ? named : undefined;
}
