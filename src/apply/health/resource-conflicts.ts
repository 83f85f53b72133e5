import { describeId, idOf, type KubeObject } from "../../../schemas/external/object.ts";
import type { InventoryEntry } from "../../../schemas/stored/inventory.ts";
import { Failure } from "../../base/failure.ts";
import { numberAt, objectsAt, textAt, valueAt } from "../../base/json.ts";
import { abortsReconcile } from "../../kube/api-error.ts";
import type { ApplyContext, ObjectFailure } from "../context.ts";
import type { DesiredObject } from "../resolve.ts";

const WORKLOADS = ["DaemonSet", "Deployment", "StatefulSet", "ReplicaSet", "Pod"];

/**
 * Returns the host ports and PersistentVolumeClaims of a workload. Another workload may be unable to use them at the
 * same time.
 */
export function exclusiveResources(workload: KubeObject): string[] {
  const pod = valueAt(workload, "spec", "template", "spec") ?? workload.spec;
  // On the host network, every declared port is a host port.
  const field = valueAt(pod, "hostNetwork") === true ? "containerPort" : "hostPort";
  const ports = objectsAt(pod, "containers")
    .flatMap((container) => objectsAt(container, "ports"))
    .flatMap((port) => {
      const number = numberAt(port, field);
      return number ? [`the host port ${number}/${textAt(port, "protocol") ?? "TCP"}`] : [];
    });
  const pvcNames = objectsAt(pod, "volumes").flatMap(
    (volume) => textAt(volume, "persistentVolumeClaim", "claimName") ?? [],
  );
  return [
    ...ports,
    ...pvcNames.map((name) => `the PersistentVolumeClaim ${workload.metadata.namespace ?? ""}/${name}`),
  ];
}

/**
 * Describes each old workload that holds a resource which a new, unhealthy workload needs. That is a deadlock, because
 * the old workload is pruned only after the new one is healthy.
 */
export async function findResourceConflicts(
  context: ApplyContext,
  unhealthy: KubeObject[],
  stale: InventoryEntry[],
): Promise<string[]> {
  const waiting = unhealthy.filter((object) => exclusiveResources(object).length > 0);
  if (waiting.length === 0) return [];
  const oldWorkloads = await readOld(context, stale, WORKLOADS);
  return oldWorkloads.flatMap((old) =>
    waiting.flatMap((next) => {
      const held = exclusiveResources(old).find((resource) => exclusiveResources(next).includes(resource));
      return held
        ? [
            `the old ${describeId(idOf(old))} holds ${held}, which ${describeId(idOf(next))} needs; prune: BeforeApply deletes the old one first`,
          ]
        : [];
    }),
  );
}

/** Returns the node ports and the cluster IP of a Service, which no other Service can use. */
function addressesOf({ spec }: KubeObject): string[] {
  const ports = [
    ...objectsAt(spec, "ports").map((port) => numberAt(port, "nodePort")),
    numberAt(spec, "healthCheckNodePort"),
  ];
  const address = textAt(spec, "clusterIP");
  return [
    ...ports.flatMap((port) => (port ? [`the node port ${port}`] : [])),
    ...(address && address !== "None" ? [`the address ${address}`] : []),
  ];
}

/**
 * Adds to a rejected Service's failure the old Service that holds its port or address. That is a deadlock, because the
 * old Service is pruned only after the new one is applied. The text "already allocated" comes from the API server.
 */
export async function withAddressHolders(
  context: ApplyContext,
  failures: ObjectFailure[],
  desired: DesiredObject[],
  stale: InventoryEntry[],
): Promise<ObjectFailure[]> {
  const isTaken = ({ failure }: ObjectFailure): boolean => failure.message.includes("already allocated");
  const oldServices = failures.some(isTaken) ? await readOld(context, stale, ["Service"]) : [];
  return failures.map((refused) => {
    const next = isTaken(refused) ? desired.find(({ id }) => id === refused.id)?.object : undefined;
    const [holder] = oldServices.flatMap((old) =>
      addressesOf(old)
        .filter((address) => next && addressesOf(next).includes(address))
        .map(
          (address) =>
            `the old ${describeId(idOf(old))} holds ${address}; prune: BeforeApply deletes the old one first`,
        ),
    );
    const { reason, message } = refused.failure;
    return holder ? { ...refused, failure: new Failure(reason, `${message}; ${holder}`) } : refused;
  });
}

/**
 * Finds new DaemonSets that match no node. Their counts look healthy, but they must not replace a DaemonSet that has
 * pods.
 */
export async function findUnscheduledReplacements(
  context: ApplyContext,
  stale: InventoryEntry[],
): Promise<string[]> {
  const hasPods = (daemonSet: KubeObject): boolean =>
    (numberAt(daemonSet, "status", "desiredNumberScheduled") ?? 0) > 0;
  const desired = [...context.live.values()].filter(({ kind }) => kind === "DaemonSet");
  if (desired.every(hasPods)) return [];
  return (await readOld(context, stale, ["DaemonSet"])).filter(hasPods).flatMap((old) => {
    const newer = desired.filter(
      ({ metadata }) => (metadata.creationTimestamp ?? "") >= (old.metadata.creationTimestamp ?? ""),
    );
    return newer[0] && !newer.some(hasPods)
      ? [
          `${describeId(idOf(newer[0]))} (it matches no node, while the old ${old.metadata.name} has pods; fix its node selector, or delete the old DaemonSet manually)`,
        ]
      : [];
  });
}

async function readOld(
  { api, discovery }: ApplyContext,
  stale: InventoryEntry[],
  kinds: string[],
): Promise<KubeObject[]> {
  const read = async (entry: InventoryEntry): Promise<KubeObject | undefined> => {
    try {
      const type = await discovery.find(entry.apiVersion, entry.kind);
      return type && (await api.get(type, entry));
    } catch (error) {
      if (abortsReconcile(error)) throw error;
      return undefined;
    }
  };
  const found = await Promise.all(stale.filter(({ kind }) => kinds.includes(kind)).map(read));
  return found.filter((old) => old !== undefined);
}
