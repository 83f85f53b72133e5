import { ANNOTATIONS } from "../../schemas/annotations.ts";
import { describeId, idOf, type KubeObject } from "../../schemas/object.ts";
import { Failure } from "../failure.ts";
import { parseRange } from "../range.ts";

/** What an object's own annotations say about applying it. */
export interface Directions {
  /** Undefined unless it names one. */
  wave: number | undefined;
  mode: "IfAbsent" | "Recreate" | undefined;
}

/** A value that is not understood fails the whole revision, since a guess could overwrite what was to be left alone. */
export function directionsOf(object: KubeObject): Directions {
  const { [ANNOTATIONS.wave.key]: wave, [ANNOTATIONS.apply.key]: mode } = object.metadata.annotations ?? {};
  const refuse = (key: string, expected: string): Failure =>
    new Failure(
      "InvalidManifest",
      `the annotation ${key} must be ${expected}; mend it in ${describeId(idOf(object))}`,
      { permanent: true },
    );
  if (wave !== undefined && !/^-?\d{1,9}$/.test(wave)) throw refuse(ANNOTATIONS.wave.key, "a whole number");
  if (mode !== undefined && mode !== "IfAbsent" && mode !== "Recreate")
    throw refuse(ANNOTATIONS.apply.key, "IfAbsent or Recreate");
  const versions = object.metadata.annotations?.[ANNOTATIONS.keepWhileNodes.key];
  if (versions !== undefined)
    parseRange(versions, `${ANNOTATIONS.keepWhileNodes.key} in ${describeId(idOf(object))}`);
  return { wave: wave === undefined ? undefined : Number(wave), mode };
}
