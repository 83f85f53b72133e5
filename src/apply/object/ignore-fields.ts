import type { KubeObject } from "../../../schemas/external/object.ts";
import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { textAt, tryParseJson, valueAt } from "../../base/json.ts";
import type { Owner } from "../ownership/owner.ts";

/**
 * The object to send so that the ignored fields keep their live values. Leaving one out is safe only if
 * someone else owns it: the server would otherwise reset it, and an autoscaler's replicas would drop to 1.
 */
export function withIgnoredFields(
  object: KubeObject,
  pointers: string[],
  live: KubeObject,
  owner: Owner,
): KubeObject {
  const others = (live.metadata.managedFields ?? [])
    .filter(({ manager }) => manager !== owner.fieldManager)
    .map(({ fieldsV1 = {} }) => fieldsV1);
  return pointers.reduce((present, pointer) => {
    const steps = pointer
      .split("/")
      .slice(1)
      .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
    return withLiveValue(present, live, others, steps) as KubeObject;
  }, object);
}

/** `others` are the other managers' field sets at this depth. Undefined leaves the value out. */
function withLiveValue(
  wanted: Json | undefined,
  live: Json | undefined,
  others: JsonObject[],
  [step, ...rest]: string[],
): Json | undefined {
  if (step === undefined) return typeof live !== "object" && others.length > 0 ? undefined : live;
  if (Array.isArray(wanted)) {
    const liveItems = Array.isArray(live) ? live : [];
    return wanted.map((item, index) => {
      const name = textAt(item, "name");
      const liveItem =
        name === undefined ? liveItems[index] : liveItems.find((other) => textAt(other, "name") === name);
      // An item that is new has nothing to leave alone yet.
      if (liveItem === undefined || (step !== "*" && step !== String(index))) return item;
      return (
        withLiveValue(
          item,
          liveItem,
          others.flatMap((fields) => fieldsOfItem(fields, liveItem)),
          rest,
        ) ?? liveItem
      );
    });
  }
  if (!isJsonObject(wanted)) return wanted;
  const below = others.map((fields) => fields[`f:${step}`]).filter(isJsonObject);
  return { ...wanted, [step]: withLiveValue(valueAt(wanted, step), valueAt(live, step), below, rest) };
}

function fieldsOfItem(fields: JsonObject, item: Json): JsonObject[] {
  const keys = Object.keys(fields).filter((key) => {
    const identity = key.startsWith("k:") && tryParseJson(key.slice(2));
    return (
      isJsonObject(identity) &&
      Object.entries(identity).every(([name, value]) => valueAt(item, name) === value)
    );
  });
  return keys.map((key) => fields[key]).filter(isJsonObject);
}
