import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import { MachineHook } from "../../schemas/api/lifecycle.ts";
import { describeId, groupKind, idOf, type KubeObject } from "../../schemas/external/object.ts";
import { describeIssues, Failure } from "../base/failure.ts";
import { parseRange } from "../base/semver-range.ts";

/** The annotations that control how an object is applied. */
export interface ApplyAnnotations {
  /** Undefined if the object has no wave annotation. */
  wave: number | undefined;
  mode: "IfAbsent" | "Recreate" | undefined;
}

/**
 * Parses the annotations. An invalid value fails the whole revision, because a guess could overwrite an object that
 * must not change.
 */
export function applyAnnotationsOf(object: KubeObject): ApplyAnnotations {
  const { [ANNOTATIONS.wave.key]: wave, [ANNOTATIONS.apply.key]: mode } = object.metadata.annotations ?? {};
  const invalid = (key: string, expected: string): Failure =>
    new Failure(
      "InvalidManifest",
      `the annotation ${key} must be ${expected}; fix it in ${describeId(idOf(object))}`,
      { permanent: true },
    );
  if (wave !== undefined && !/^-?\d{1,9}$/.test(wave)) throw invalid(ANNOTATIONS.wave.key, "a whole number");
  if (mode !== undefined && mode !== "IfAbsent" && mode !== "Recreate")
    throw invalid(ANNOTATIONS.apply.key, "IfAbsent or Recreate");
  const versions = object.metadata.annotations?.[ANNOTATIONS.keepWhileNodes.key];
  if (versions !== undefined)
    parseRange(versions, `${ANNOTATIONS.keepWhileNodes.key} in ${describeId(idOf(object))}`);
  return { wave: wave === undefined ? undefined : Number(wave), mode };
}

/**
 * Parses an object's Machine hook annotations, and returns undefined if it has none. An invalid hook fails the
 * revision, because it would otherwise be applied as an ordinary object and run immediately, without a node.
 */
export function machineHookOf(object: KubeObject): MachineHook | undefined {
  const { name, annotations = {} } = object.metadata;
  const { machineHook, hookAfter, hookTimeout, hookOnTimeout, hookOnNode } = ANNOTATIONS;
  if (!(machineHook.key in annotations)) return undefined;
  const { data, error } = MachineHook.safeParse({
    name,
    point: annotations[machineHook.key],
    after: annotations[hookAfter.key]?.split(",").map((instance) => instance.trim()),
    timeout: annotations[hookTimeout.key],
    onTimeout: annotations[hookOnTimeout.key],
  });
  const isOnNodeValid = ["true", "false"].includes(annotations[hookOnNode.key] ?? "false");
  if (data && isOnNodeValid && groupKind(idOf(object)) === "Job.batch") return data;
  const problem = error
    ? describeIssues(error)
    : isOnNodeValid
      ? "it is not a Job"
      : `${hookOnNode.key} is neither true nor false`;
  throw new Failure(
    "InvalidManifest",
    `${describeId(idOf(object))} cannot be a Machine hook (${problem}); fix its ${machineHook.key} annotations`,
    { permanent: true },
  );
}
