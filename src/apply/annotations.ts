import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import { MachineHook } from "../../schemas/api/lifecycle.ts";
import { describeId, groupKind, idOf, type KubeObject } from "../../schemas/external/object.ts";
import { describeIssues, Failure } from "../base/failure.ts";
import { parseRange } from "../base/semver-range.ts";

/** What an object's own annotations say about applying it. */
export interface ApplyAnnotations {
  /** Undefined unless it names one. */
  wave: number | undefined;
  mode: "IfAbsent" | "Recreate" | undefined;
}

/** A value that is not understood fails the whole revision, since a guess could overwrite what was to be left alone. */
export function applyAnnotationsOf(object: KubeObject): ApplyAnnotations {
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

/** Undefined for any other object. A hook that is not understood fails the revision: applied, it would act on no node at once. */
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
  const isFlag = ["true", "false"].includes(annotations[hookOnNode.key] ?? "false");
  if (data && isFlag && groupKind(idOf(object)) === "Job.batch") return data;
  const problem = error
    ? describeIssues(error)
    : isFlag
      ? "it is not a Job"
      : `${hookOnNode.key} is neither true nor false`;
  throw new Failure(
    "InvalidManifest",
    `${describeId(idOf(object))} cannot be a Machine hook (${problem}); mend its ${machineHook.key} annotations`,
    { permanent: true },
  );
}
