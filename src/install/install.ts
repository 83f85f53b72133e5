// This folder installs, upgrades and removes kubebundle in a management cluster. An `Installation`
// (settings.ts) is turned into objects (manifests.ts, pods.ts, rbac.ts), which this file applies. On an
// upgrade, previous.ts reads the installed settings and setting-changes.ts merges the new ones into them.

import { schemaNumberOf } from "../../schemas/api/crd.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { healthOf } from "../apply/health/rules.ts";
import { kindNotServed } from "../apply/resolve.ts";
import { sleep } from "../base/concurrency.ts";
import { Failure } from "../base/failure.ts";
import { type KubeApi, metadataOnly } from "../kube/client.ts";
import { Discovery } from "../kube/discovery.ts";
import { CRD, DEPLOYMENT, NAMESPACE } from "../kube/resource-types.ts";
import { listAll } from "../kube/watch.ts";
import { installationObjects, namespaceObject } from "./manifests.ts";
import { type Installation, INSTALLED_NAME, INSTALLED_SELECTOR } from "./settings.ts";
import { type Removed, removeShards } from "./uninstall.ts";

const ESTABLISH_TIMEOUT_MS = 60_000;

/**
 * Installations share one ClusterRoleBinding, so a second installation would take away the first one's
 * permissions.
 */
export async function assertNoOtherInstallation(api: KubeApi, namespace: string): Promise<void> {
  const { objects } = await listAll(api, {
    type: DEPLOYMENT,
    labelSelector: INSTALLED_SELECTOR,
    fieldSelector: `metadata.name=${INSTALLED_NAME}`,
  });
  const other = objects.map(({ metadata }) => metadata.namespace).find((name) => name !== namespace);
  if (other)
    throw new Failure(
      "InvalidSpec",
      `kubebundle is installed in the namespace ${other}; add -n ${other} to upgrade it, or delete its Deployments there to move it`,
    );
}

/**
 * Prevents a CRD downgrade: the API server drops the fields that a CRD lacks from a resource on its next
 * write.
 */
export async function assertSchemaIsNotOlder(api: KubeApi, crds: KubeObject[]): Promise<void> {
  for (const crd of crds) {
    const live = await api.get(CRD, crd.metadata, metadataOnly("PartialObjectMetadata"));
    if (live && schemaNumberOf(live) > schemaNumberOf(crd))
      throw new Failure(
        "InvalidSpec",
        `the CRD ${crd.metadata.name} has schema ${schemaNumberOf(live)}, and this version of kubebundle has the older schema ${schemaNumberOf(crd)}, so resources would lose their newer fields; use a newer bundle command, or add --force`,
      );
  }
}

/**
 * Applies the controller's objects. Removes the shards that the installation does not have, and returns them.
 */
export async function installController(api: KubeApi, installation: Installation): Promise<Removed[]> {
  const namespace = namespaceObject(installation.namespace);
  if (!(await api.get(NAMESPACE, namespace.metadata))) await api.create(NAMESPACE, namespace);
  const discovery = new Discovery(api, new Map());
  const objects = installationObjects(installation);
  for (const object of objects) {
    const type = await discovery.find(object.apiVersion, object.kind);
    if (!type) throw kindNotServed(object);
    await api.apply(type, object, { fieldManager: "kubebundle", force: true });
  }
  return removeShards(api, installation.namespace, objects);
}

/** Applies a CRD, and waits until it is established. */
export async function installCrd(api: KubeApi, crd: KubeObject): Promise<void> {
  const untilMs = Date.now() + ESTABLISH_TIMEOUT_MS;
  let live = await api.apply(CRD, crd, { fieldManager: "kubebundle", force: true });
  for (let health = healthOf(live); health.state !== "current"; health = healthOf(live)) {
    if (health.state === "failed" || Date.now() > untilMs) {
      throw new Failure(
        "HealthCheckFailed",
        `the CRD ${crd.metadata.name} cannot be used: ${health.message}`,
      );
    }
    await sleep(50, undefined);
    live = (await api.get(CRD, crd.metadata)) ?? live;
  }
}
