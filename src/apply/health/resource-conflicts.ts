import { describeId, idOf, type KubeObject } from "../../../schemas/external/object.ts";
import type { InventoryEntry } from "../../../schemas/stored/inventory.ts";
import { Failure } from "../../base/failure.ts";
import { numberAt, objectsAt, textAt, valueAt } from "../../base/json.ts";
import { abortsReconcile } from "../../kube/api-error.ts";
import type { ApplyContext, ObjectFailure } from "../context.ts";
import type { DesiredObject } from "../resolve.ts";

const WORKLOADS = ["DaemonSet", "Deployment", "StatefulSet", "ReplicaSet", "Pod"];

/** What a workload's pods hold that another's may then not get. */
export function exclusiveResources(workload: KubeObject): string[] {
  const pod = valueAt(workload, "spec", "template", "spec") ?? workload.spec;
  // On the host's network every declared port is a host port.
  const field = valueAt(pod, "hostNetwork") === true ? "containerPort" : "hostPort";
  const ports = objectsAt(pod, "containers")
    .flatMap((container) => objectsAt(container, "ports"))
    .flatMap((port) => {
      const number = numberAt(port, field);
      return number ? [`the host port ${number}/${textAt(port, "protocol") ?? "TCP"}`] : [];
    });
  const claims = objectsAt(pod, "volumes").flatMap(
    (volume) => textAt(volume, "persistentVolumeClaim", "claimName") ?? [],
  );
  return [...ports, ...claims.map((name) => `the volume claim ${workload.metadata.namespace ?? ""}/${name}`)];
}

/** Names each old workload that stays until a new one is healthy, while holding what that one needs. */
export async function findResourceConflicts(
  context: ApplyContext,
  unhealthy: KubeObject[],
  stale: InventoryEntry[],
): Promise<string[]> {
  const needy = unhealthy.filter((object) => exclusiveResources(object).length > 0);
  if (needy.length === 0) return [];
  const olds = await readOld(context, stale, WORKLOADS);
  return olds.flatMap((old) =>
    needy.flatMap((next) => {
      const held = exclusiveResources(old).find((holding) => exclusiveResources(next).includes(holding));
      return held
        ? [
            `the old ${describeId(idOf(old))} holds ${held}, which ${describeId(idOf(next))} needs; prune: BeforeApply removes it first`,
          ]
        : [];
    }),
  );
}

/** The node ports and the cluster address that a Service holds, and that no other can have. */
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

/** Names the old Service that holds what a refused one asks for. It stays until the new one is applied, which is never. */
export async function withAddressHolders(
  context: ApplyContext,
  failures: ObjectFailure[],
  wanted: DesiredObject[],
  stale: InventoryEntry[],
): Promise<ObjectFailure[]> {
  const isTaken = ({ failure }: ObjectFailure): boolean => failure.message.includes("already allocated");
  const olds = failures.some(isTaken) ? await readOld(context, stale, ["Service"]) : [];
  return failures.map((refused) => {
    const next = isTaken(refused) ? wanted.find(({ id }) => id === refused.id)?.object : undefined;
    const [holder] = olds.flatMap((old) =>
      addressesOf(old)
        .filter((address) => next && addressesOf(next).includes(address))
        .map(
          (address) =>
            `the old ${describeId(idOf(old))} holds ${address}; prune: BeforeApply removes it first`,
        ),
    );
    const { reason, message } = refused.failure;
    return holder ? { ...refused, failure: new Failure(reason, `${message}; ${holder}`) } : refused;
  });
}

/** A DaemonSet that fits no node is healthy by every count, and must not push out one that works. */
export async function findUnscheduledReplacements(
  context: ApplyContext,
  stale: InventoryEntry[],
): Promise<string[]> {
  const hasPods = (daemonSet: KubeObject): boolean =>
    (numberAt(daemonSet, "status", "desiredNumberScheduled") ?? 0) > 0;
  const wanted = [...context.live.values()].filter(({ kind }) => kind === "DaemonSet");
  if (wanted.every(hasPods)) return [];
  return (await readOld(context, stale, ["DaemonSet"])).filter(hasPods).flatMap((old) => {
    const newer = wanted.filter(
      ({ metadata }) => (metadata.creationTimestamp ?? "") >= (old.metadata.creationTimestamp ?? ""),
    );
    return newer[0] && !newer.some(hasPods)
      ? [
          `${describeId(idOf(newer[0]))} (it fits no node, while the old ${old.metadata.name} has pods; mend its selector, or delete the old one by hand)`,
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
