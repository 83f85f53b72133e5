import type { ContainerState, PodState } from "./pod-state.ts";

const PULL_ERRORS = ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"];
/** The kubelet reports these reasons while it starts a pod, and puts any error in an Event. */
const STARTING = ["ContainerCreating", "PodInitializing"];

/** Returns why a pod is not ready, according to its own status. The text follows the words "the pod NAME". */
export function causeInStatus(pod: PodState): string | undefined {
  if (pod.unschedulable) return `cannot be scheduled: ${pod.unschedulable}`;
  const [cause] = pod.containers.flatMap((container) => containerCause(container) ?? []);
  return cause ?? (pod.phase === "Failed" ? `has failed: ${pod.message ?? "no reason is given"}` : undefined);
}

function containerCause({
  name,
  image,
  isReady,
  isRunning,
  waiting,
  exit,
}: ContainerState): string | undefined {
  if (isReady || isRunning) return undefined;
  if (waiting && PULL_ERRORS.includes(waiting.reason))
    return `cannot pull the image ${image} (${waiting.reason}): ${waiting.message}`;
  if (waiting?.reason === "CrashLoopBackOff")
    return `has the container ${name} in CrashLoopBackOff${exit ? ` (${describeExit(exit)})` : ""}`;
  if (waiting && !STARTING.includes(waiting.reason))
    return `cannot start the container ${name} (${waiting.reason}): ${waiting.message}`;
  return exit && !waiting ? `has the container ${name} terminated (${describeExit(exit)})` : undefined;
}

export function describeExit({ code, reason }: NonNullable<ContainerState["exit"]>): string {
  return ["", "Error", "Completed"].includes(reason) ? `exit code ${code}` : `${reason}, exit code ${code}`;
}

/** The reasons of the Warning Events that can explain a pod whose status gives no cause. */
export function eventReasonsFor({ containers }: PodState): string[] {
  return containers.some(({ isRunning, isReady }) => isRunning && !isReady)
    ? ["Unhealthy"]
    : ["FailedMount", "FailedMapVolume", "FailedAttachVolume", "FailedCreatePodSandBox", "NetworkNotReady"];
}

/** Describes an unready pod with no known cause. The pod may be starting normally. */
export function describeUnready({ phase, containers }: PodState): string {
  const crashed = containers.find(({ isReady, exit }) => !isReady && exit);
  return crashed?.exit
    ? `is not ready after a restart of the container ${crashed.name} (${describeExit(crashed.exit)})`
    : `is ${phase} and not ready`;
}
