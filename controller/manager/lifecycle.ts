import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { retryOnConflict } from "../../src/apply/context.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import type { DesiredStateLoader } from "../deployment/desired-state.ts";
import type { ClusterIndex } from "../lifecycle/cluster-index.ts";
import type { Extension } from "../lifecycle/extension.ts";
import { handleHook, type HookDeps } from "../lifecycle/gates.ts";
import { LifecycleReconciler } from "../lifecycle/reconciler.ts";
import type { Cache } from "../runtime/cache.ts";
import type { Log } from "../runtime/log.ts";
import { UNTRACKED } from "../runtime/reconciler.ts";
import type { ResourceStore } from "../runtime/resource-store.ts";
import { readSnapshot, type SnapshotDeps } from "../set/snapshot.ts";
import { ownerFor } from "../targets/config.ts";
import type { TargetPool } from "../targets/pool.ts";
import { checkUpgrade } from "./upgrade-check.ts";

export interface LifecycleDeps {
  api: KubeApi;
  signal: AbortSignal;
  namespace: string | undefined;
  leaseNamespace: string;
  elected: Promise<void>;
  extension: Extension | undefined;
  snapshots: SnapshotDeps;
  onClusterChange: (clusterKey: string) => void;
  deployments: ResourceStore<BundleDeployment>;
  machines: Cache<KubeObject>;
  loader: DesiredStateLoader;
  clusterIndex: ClusterIndex;
  targets: TargetPool;
  log: Log;
}

const PURPOSE = "lifecycle";

/** Starts the lifecycle reconciler and the hook handler, and connects them to the sets and deployments. */
export function setupLifecycleController(deps: LifecycleDeps): LifecycleReconciler {
  const { api, signal, namespace, leaseNamespace, elected, extension, snapshots, onClusterChange } = deps;
  const { deployments, machines, loader, clusterIndex, targets, log } = deps;
  const { sets, clusters } = snapshots;
  const recordEvent: HookDeps["recordEvent"] = (deployment, event) => {
    const { namespace, name } = deployment.metadata;
    log[event.type === "Normal" ? "info" : "warn"](
      { kind: deployment.kind, namespace, name, reason: event.reason },
      event.message,
    );
    deployments.recordEvent(deployment, event);
  };
  const controller = new LifecycleReconciler({
    api,
    machines,
    sets,
    clusters,
    clusterIndex,
    leaseNamespace,
    elected,
    log,
    connect: (cluster) => targets.apiOf(cluster, signal, PURPOSE),
    disconnect: (cluster) => targets.drop(cluster, PURPOSE),
    connectAs: async (deployment) => ({
      ...(await targets.connect(deployment, { ...UNTRACKED, signal })),
      owner: ownerFor(deployment),
    }),
    recordEvent,
    onChange: onClusterChange,
  });
  const gates: HookDeps = {
    api,
    namespace,
    clusters,
    clusterIndex,
    recordEvent,
    uninstall: (deployment) =>
      snapshots.writer.remove(deployment, "Delete", { [ANNOTATIONS.beforeCluster.key]: "" }),
    async upgradeBlocker(set, cluster, targetVersion, intermediateVersions) {
      const snapshot = await readSnapshot(set, snapshots, () => ({}), UNTRACKED, cluster);
      const [clusterState] = snapshot.clusterStates;
      const purpose = `gate/${set.metadata.name}`;
      try {
        const api = await targets.apiOf(cluster.metadata, signal, purpose);
        const outcome =
          clusterState &&
          (await checkUpgrade({
            set,
            snapshot,
            clusterState,
            targetVersion,
            intermediateVersions,
            bundles: snapshots.bundles,
            loader,
            api,
          }));
        return typeof outcome === "string" ? outcome : undefined;
      } finally {
        targets.drop(cluster.metadata, purpose);
      }
    },
  };
  if (extension) extension.handleHook = (call) => retryOnConflict(() => handleHook(call, gates));
  return controller;
}
