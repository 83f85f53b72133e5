import { ANNOTATIONS, FINALIZER } from "../../schemas/api/annotations.ts";
import { BUNDLE_DEPLOYMENT } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE_SET } from "../../schemas/api/bundle-set.ts";
import { BUNDLE } from "../../schemas/api/bundle.ts";
import {
  describeId,
  groupOf,
  idOf,
  type KubeObject,
  type ResourceType,
} from "../../schemas/external/object.ts";
import { mapConcurrently, sleep } from "../base/concurrency.ts";
import { Failure, listSome } from "../base/failure.ts";
import { CLUSTER_API_GROUP, isBeingMoved } from "../clusterapi/cluster.ts";
import { MACHINE_KIND, SKIP_REMEDIATION } from "../clusterapi/machine.ts";
import { hasStatus } from "../kube/api-error.ts";
import type { KubeApi } from "../kube/client.ts";
import { Discovery } from "../kube/discovery.ts";
import { CRD, DEPLOYMENT } from "../kube/resource-types.ts";
import { listAll } from "../kube/watch.ts";
import { holdsOn } from "../lifecycle/machine-hooks.ts";
import { LEASE_HOLDER } from "../lifecycle/node-lease.ts";
import { installationObjects } from "./manifests.ts";
import { SHARD_DEPLOYMENT } from "./pods.ts";
import { DEFAULT_INSTALLATION, INSTALLED_NAME, INSTALLED_SELECTOR } from "./settings.ts";

/** Sets come first, because they create deployments. */
const KINDS = [BUNDLE_SET, BUNDLE_DEPLOYMENT, BUNDLE];
const TIMEOUT_MS = 120_000;

export interface Removed {
  kind: string;
  name: string;
}

interface TypedObject {
  type: ResourceType;
  object: KubeObject;
}

/** Lists the BundleSets, BundleDeployments and Bundles in every namespace. */
export async function ownResources(api: KubeApi): Promise<TypedObject[]> {
  const found: TypedObject[] = [];
  for (const type of KINDS) for (const object of await listIfServed(api, type)) found.push({ type, object });
  return found;
}

/**
 * Removes kubebundle from a management cluster, and changes nothing in workload clusters. If the removal is
 * interrupted, it can be run again.
 */
export async function removeInstallation(api: KubeApi): Promise<Removed[]> {
  const discovery = new Discovery(api, new Map());
  const installed = installationObjects(DEFAULT_INSTALLATION).reverse();
  const removed: Removed[] = [];
  const remove = async (
    type: ResourceType | undefined,
    labelSelector?: string,
    name = INSTALLED_NAME,
  ): Promise<void> => {
    if (!type) return;
    const { objects } = await listAll(api, { type, labelSelector, fieldSelector: `metadata.name=${name}` });
    for (const live of objects) {
      removed.push(await removeObject(api, type, live));
    }
  };
  // Remove the ExtensionConfig first, because Cluster API cannot start while an extension's discovery fails.
  await remove(await discovery.findInGroup(`runtime.${CLUSTER_API_GROUP}`, "ExtensionConfig"));

  // A controller may still be running, even outside the cluster. With this annotation on a resource, the
  // controller does not uninstall anything when the resource is deleted.
  const movePatch = { metadata: { annotations: { [ANNOTATIONS.deleteForMove.key]: "" } } };
  await repeatUntilNoneMatch(
    api,
    (object) => !isBeingMoved(object),
    ({ type, object }) => api.patch(type, object.metadata, movePatch),
  );

  removed.push(...(await removeShards(api, undefined, [])));
  for (const { apiVersion, kind } of installed)
    await remove(await discovery.find(apiVersion, kind), INSTALLED_SELECTOR);
  try {
    await repeatUntilNoneMatch(
      api,
      () => true,
      async ({ type, object }) => {
        const { resourceVersion, finalizers = [], deletionTimestamp } = object.metadata;
        const metadata = {
          ...movePatch.metadata,
          resourceVersion,
          finalizers: finalizers.filter((name) => name !== FINALIZER),
        };
        const current = await api.patch(type, object.metadata, { metadata });
        if (!deletionTimestamp) await api.delete(type, current);
      },
    );
  } finally {
    // No controller remains that could unblock the Machines.
    await unblockMachines(api, await discovery.findInGroup(CLUSTER_API_GROUP, MACHINE_KIND));
  }
  for (const { plural, apiVersion } of KINDS)
    await remove(CRD, undefined, `${plural}.${groupOf(apiVersion)}`);
  return removed;
}

/** Removes the shards' Deployments that are not among `kept`. */
export async function removeShards(
  api: KubeApi,
  namespace: string | undefined,
  kept: KubeObject[],
): Promise<Removed[]> {
  const { objects } = await listAll(api, { type: DEPLOYMENT, namespace, labelSelector: INSTALLED_SELECTOR });
  const isLeftOver = ({ metadata: { name } }: KubeObject): boolean =>
    SHARD_DEPLOYMENT.test(name) && !kept.some(({ metadata }) => metadata.name === name);
  return Promise.all(objects.filter(isLeftOver).map((live) => removeObject(api, DEPLOYMENT, live)));
}

async function removeObject(api: KubeApi, type: ResourceType, live: KubeObject): Promise<Removed> {
  await api.delete(type, { ...live, metadata: { ...live.metadata, resourceVersion: undefined } });
  return { kind: type.kind, name: live.metadata.name };
}

/** Runs `act` on each kubebundle resource that matches, and repeats until none matches. */
async function repeatUntilNoneMatch(
  api: KubeApi,
  matches: (object: KubeObject) => boolean,
  act: (found: TypedObject) => Promise<unknown>,
): Promise<void> {
  for (let untilMs: number | undefined; ; untilMs ??= Date.now() + TIMEOUT_MS) {
    const remaining = (await ownResources(api)).filter(({ object }) => matches(object));
    if (remaining.length === 0) return;
    if (untilMs && Date.now() > untilMs)
      throw new Failure(
        "TimedOut",
        `${listSome(remaining.map(({ object }) => describeId(idOf(object))))} could not be removed; check for another tool's finalizer, or for a tool that recreates them, and run this command again`,
      );
    await mapConcurrently(remaining, 16, (found) =>
      act(found).catch((error: unknown) => {
        if (!hasStatus(error, 404, 409)) throw error;
      }),
    );
    await sleep(100, api.signal);
  }
}

async function unblockMachines(api: KubeApi, type: ResourceType | undefined): Promise<void> {
  if (!type) return;
  await mapConcurrently(await listIfServed(api, type), 16, async (machine) => {
    const keys = holdsOn(machine).map(([key]) => key);
    if (machine.metadata.annotations?.[SKIP_REMEDIATION] === LEASE_HOLDER) keys.push(SKIP_REMEDIATION);
    if (keys.length > 0)
      await api.patch(type, machine.metadata, {
        metadata: { annotations: Object.fromEntries(keys.map((key) => [key, null])) },
      });
  });
}

async function listIfServed(api: KubeApi, type: ResourceType): Promise<KubeObject[]> {
  try {
    return (await listAll(api, { type })).objects;
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
    return [];
  }
}
