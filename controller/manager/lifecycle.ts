import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { retryingConflicts } from "../../src/apply/context.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import type { Contents } from "../deployment/desired-state.ts";
import type { Roster } from "../lifecycle/cluster-index.ts";
import type { Extension } from "../lifecycle/extension.ts";
import { decide, type GateParts } from "../lifecycle/gates.ts";
import { LifecycleService } from "../lifecycle/reconciler.ts";
import type { Cache } from "../runtime/cache.ts";
import type { Log } from "../runtime/log.ts";
import { NO_WAKING } from "../runtime/reconciler.ts";
import type { Resources } from "../runtime/resource-store.ts";
import { type FleetSources, surveyFleet } from "../set/snapshot.ts";
import { ownerFor } from "../targets/config.ts";
import type { Targets } from "../targets/pool.ts";
import { rehearseUpgrade } from "./upgrade-check.ts";

export interface LifeCycleWiring {
  api: KubeApi;
  signal: AbortSignal;
  namespace: string | undefined;
  leaseNamespace: string;
  begins: Promise<void>;
  extension: Extension | undefined;
  fleet: { sources: FleetSources; onCluster: (key: string) => void };
  deployments: Resources<BundleDeployment>;
  machines: Cache<KubeObject>;
  applier: { contents: Contents };
  roster: Roster;
  targets: Targets;
  log: Log;
}

const PURPOSE = "lifecycle";

/** Gives the life cycle's reconciler and gates what they need of sets and deployments. */
export function startLifeCycle(wiring: LifeCycleWiring): LifecycleService {
  const {
    signal,
    extension,
    deployments,
    applier,
    targets,
    fleet: { sources, onCluster },
    log,
  } = wiring;
  const tell: GateParts["tell"] = (deployment, event) => {
    const { namespace, name } = deployment.metadata;
    log[event.type === "Normal" ? "info" : "warn"](
      { kind: deployment.kind, namespace, name, reason: event.reason },
      event.message,
    );
    deployments.recordEvent(deployment, event);
  };
  const service = new LifecycleService({
    ...wiring,
    ...sources,
    connect: (cluster) => targets.apiOf(cluster, signal, PURPOSE),
    leave: (cluster) => targets.drop(cluster, PURPOSE),
    enter: async (deployment) => ({
      ...(await targets.connect(deployment, { ...NO_WAKING, signal })),
      owner: ownerFor(deployment),
    }),
    tell,
    onNews: onCluster,
  });
  const gates: GateParts = {
    ...wiring,
    clusters: sources.clusters,
    tell,
    uninstall: (deployment) =>
      sources.children.remove(deployment, "Delete", { [ANNOTATIONS.beforeCluster.key]: "" }),
    async whyNoUpgrade(set, cluster, goal, hints) {
      const fleet = await surveyFleet(set, sources, () => ({}), NO_WAKING, cluster);
      const [[member], purpose] = [fleet.members, `gate/${set.metadata.name}`];
      try {
        const api = await targets.apiOf(cluster.metadata, signal, purpose);
        const outcome =
          member &&
          (await rehearseUpgrade({
            set,
            fleet,
            member,
            goal,
            hints,
            bundles: sources.bundles,
            contents: applier.contents,
            api,
          }));
        return typeof outcome === "string" ? outcome : undefined;
      } finally {
        targets.drop(cluster.metadata, purpose);
      }
    },
  };
  if (extension) extension.decide = (call) => retryingConflicts(() => decide(call, gates));
  return service;
}
