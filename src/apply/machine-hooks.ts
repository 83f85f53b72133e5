import { ANNOTATIONS } from "../../schemas/annotations.ts";
import { MachineHook } from "../../schemas/lifecycle.ts";
import { describeId, groupKind, idOf, type KubeObject } from "../../schemas/object.ts";
import { describeIssues, Failure } from "../failure.ts";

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
