// The manager is the only place that connects the controllers of a cluster: it fills the caches, starts the controllers
// that the process's role needs, and runs leader election.
import { setMaxListeners } from "node:events";
import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE_SET, type BundleSet } from "../../schemas/api/bundle-set.ts";
import { BUNDLE, type Bundle } from "../../schemas/api/bundle.ts";
import type { Resource } from "../../schemas/api/resource.ts";
import { Failure, messageOf } from "../../src/base/failure.ts";
import { DEFAULT_SHARD } from "../../src/fleet/sharding.ts";
import { abortsReconcile, hasStatus } from "../../src/kube/api-error.ts";
import { KubeApi, resourcePath } from "../../src/kube/client.ts";
import type { ClusterConfig } from "../../src/kube/config/cluster-config.ts";
import { SECRET, SERVICE_ACCOUNT } from "../../src/kube/resource-types.ts";
import { Connection } from "../../src/kube/transport/connection.ts";
import type { ListenAddress } from "../../src/net/server.ts";
import { ExternalArtifacts } from "../bundle/external-artifacts.ts";
import { remoteArtifactReader } from "../bundle/remote-reader.ts";
import { type SourceSettings, startSourceServer } from "../bundle/server.ts";
import { referencedRevisions } from "../deployment/setup.ts";
import { type ExtensionSettings, startExtension } from "../lifecycle/extension.ts";
import { type NotificationTarget, Notifier, readRecipientUrl } from "../notify/notifier.ts";
import { startInformer } from "../runtime/cache.ts";
import { LeaderElector, leaseOfShard, SOURCE_LEASE } from "../runtime/leader-election.ts";
import type { Log } from "../runtime/log.ts";
import type { MetricsSource } from "../runtime/metrics.ts";
import { CachedObjectReader } from "../runtime/object-reader.ts";
import { ApiResourceStore, type Leadership } from "../runtime/resource-store.ts";
import { type ApplierSettings, setupApplier } from "./applier.ts";

export const ROLES = ["all", "source", "applier"] as const;

export interface ControllerSettings extends SourceSettings, ApplierSettings {
  /** An applier downloads from `artifactUrl`. */
  role: (typeof ROLES)[number];

  extension?: ExtensionSettings | undefined;
  metricsAddr?: ListenAddress | undefined;
  recipients: NotificationTarget[];
}

export interface Running {
  /** Resolves if the process must stop by itself, as when it loses leadership. */
  failed?: Promise<Failure> | undefined;
  stop(): Promise<void>;
}

/** Starts the controllers of the configured role against a management cluster. */
export async function startController(
  config: ClusterConfig,
  settings: ControllerSettings,
  log: Log,
): Promise<Running> {
  const { namespace, role, shard } = settings;
  await Promise.all(settings.recipients.map(readRecipientUrl));
  const extension = settings.extension && (await startExtension(settings.extension, log));
  const shutdown = new AbortController();
  const { signal } = shutdown;
  setMaxListeners(0, signal);
  const connection = new Connection(config);
  const api = new KubeApi(connection, { signal });
  const lease = role === "source" ? SOURCE_LEASE : leaseOfShard(shard);
  const election = settings.isElected ? new LeaderElector(api, lease, settings.leases, log) : undefined;
  const leadership: Leadership = {
    elected: election?.elected ?? Promise.resolve(),
    onReconcile: (kind, seconds) => metrics?.onReconcile(kind, seconds),
  };
  const bundles = new ApiResourceStore<Bundle>(api, BUNDLE, leadership, log);
  const deployments = new ApiResourceStore<BundleDeployment>(api, BUNDLE_DEPLOYMENT, leadership, log);
  const sets = new ApiResourceStore<BundleSet>(api, BUNDLE_SET, leadership, log);
  // The default shard reports on the deployments of all shards, including a shard that is down.
  const reported = [
    ...(role === "applier" ? [] : [bundles.cache]),
    ...(role === "source" || shard !== DEFAULT_SHARD ? [] : [sets.cache, deployments.cache]),
  ];
  let isReady = false;
  const metricsSource: MetricsSource = {
    lease,
    isReady: () => isReady,
    isLeading: () => election?.isLeading ?? isReady,
    resources: () => (isReady ? reported.flatMap((cache): Resource[] => [...cache.values()]) : []),
  };
  // The metrics library is loaded lazily, because it is large and most runs do not need it.
  const metrics =
    settings.metricsAddr &&
    (await (
      await import("../runtime/metrics.ts")
    ).startMetricsServer(settings.metricsAddr, metricsSource, log));
  await checkInstalled(api, namespace, extension && log);

  const secrets = new CachedObjectReader(api, SECRET);
  const serviceAccounts = new CachedObjectReader(api, SERVICE_ACCOUNT);
  const deps = {
    config,
    api,
    signal,
    bundles: bundles.cache,
    deployments,
    sets,
    secrets,
    extension,
    log,
  };
  const [startApplier] = await Promise.all([
    role === "source" ? undefined : setupApplier(settings, deps),
    role === "applier" ? undefined : serviceAccounts.fill(namespace, log),
    startInformer(bundles.cache, api, { type: BUNDLE, namespace }, log),
    startInformer(deployments.cache, api, { type: BUNDLE_DEPLOYMENT, namespace }, log),
    secrets.fill(namespace, log),
  ]);

  const source =
    role === "applier"
      ? undefined
      : await startSourceServer(settings, {
          bundles,
          stores: { secrets, serviceAccounts },
          referencedRevisions: (key) => referencedRevisions(deployments.cache, key),
          allowLayouts: false,
          log,
          signal,
        });
  const externalArtifacts = source && new ExternalArtifacts(api, bundles, log);
  externalArtifacts?.start(namespace);
  const applierControllers =
    startApplier?.(
      source?.artifacts ?? remoteArtifactReader(settings.artifactUrl ?? "", settings.limits, signal),
    ) ?? [];
  log.info({ server: config.server.host, namespace, role, shard }, "controller started");
  for (const notifier of settings.recipients.map((recipient) => new Notifier(recipient, log)))
    void leadership.elected.then(() => {
      for (const cache of reported) notifier.watch(cache);
      return notifier.deliver(signal);
    });
  isReady = true;
  void election?.run();
  return {
    failed: election?.lost,
    async stop() {
      isReady = false;
      const stopped = Promise.all(
        [extension, ...applierControllers, source, externalArtifacts].map(async (controller) =>
          controller?.stop(),
        ),
      );
      shutdown.abort();
      await stopped;
      await Promise.all([election?.stepDown(), metrics?.stop()]);
      connection.close();
    },
  };
}

/**
 * Checks that the CRDs can be listed, so that a wrong installation ends the process with its cause instead of filling
 * the log with retries.
 */
async function checkInstalled(
  api: KubeApi,
  namespace: string | undefined,
  outageLog: Log | undefined,
): Promise<void> {
  for (const type of [BUNDLE, BUNDLE_DEPLOYMENT, BUNDLE_SET]) {
    try {
      await api.send({ path: resourcePath(type, { namespace }), query: { limit: 1 } });
    } catch (error) {
      // With the extension, the process stays up during an outage and the watches keep retrying, because Cluster API
      // needs the extension's discovery.
      if (outageLog && abortsReconcile(error)) {
        outageLog.warn({ error: messageOf(error) }, "the management cluster does not answer yet");
        return;
      }
      if (!hasStatus(error, 404)) throw error;
      throw new Failure(
        "KindNotServed",
        `the cluster at ${api.server.host} lacks the ${type.kind} CRD; run bundle install --crds-only`,
      );
    }
  }
}
