import type { KubeObject } from "../../../schemas/external/object.ts";
import { isJsonObject, type Json, type JsonObject } from "../../../schemas/json.ts";
import { textAt, tryParseJson, valueAt } from "../../base/json.ts";
import type { Owner } from "../ownership/owner.ts";

/**
 * Returns the object to send so that the ignored fields keep their live values. A field is omitted only if another
 * manager owns it. Otherwise the server would reset it, and the replicas of an autoscaled workload would drop to 1.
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
  return pointers.reduce((result, pointer) => {
    const steps = pointer
      .split("/")
      .slice(1)
      .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
    return withLiveValue(result, live, others, steps) as KubeObject;
  }, object);
}

/** `others` are the field sets of the other managers at this depth. A result of undefined omits the value. */
function withLiveValue(
  desired: Json | undefined,
  live: Json | undefined,
  others: JsonObject[],
  [step, ...rest]: string[],
): Json | undefined {
  if (step === undefined) return typeof live !== "object" && others.length > 0 ? undefined : live;
  if (Array.isArray(desired)) {
    const liveItems = Array.isArray(live) ? live : [];
    return desired.map((item, index) => {
      const name = textAt(item, "name");
      const liveItem =
        name === undefined ? liveItems[index] : liveItems.find((other) => textAt(other, "name") === name);
      // A new item has no live value to keep.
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
  if (!isJsonObject(desired)) return desired;
  const below = others.map((fields) => fields[`f:${step}`]).filter(isJsonObject);
  return { ...desired, [step]: withLiveValue(valueAt(desired, step), valueAt(live, step), below, rest) };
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
