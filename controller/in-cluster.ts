import { setMaxListeners } from "node:events";
import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../schemas/bundle-deployment.ts";
import { BUNDLE_SET, type BundleSet } from "../schemas/bundle-set.ts";
import { BUNDLE, type Bundle } from "../schemas/bundle.ts";
import type { Resource } from "../schemas/resource.ts";
import { MACHINE_KIND, trimmed } from "../src/clusterapi/machine.ts";
import { Failure, messageOf } from "../src/failure.ts";
import type { ListenAddress } from "../src/http-server.ts";
import type { ClusterAccess } from "../src/kube/access.ts";
import { hasStatus, isClusterWide } from "../src/kube/api-error.ts";
import { KubeApi, resourcePath } from "../src/kube/api.ts";
import { Connection } from "../src/kube/connection.ts";
import { CONFIG_MAP, SECRET, SERVICE_ACCOUNT } from "../src/kube/types.ts";
import { type SourceSettings, startSourceService } from "./bundle/service.ts";
import { ExternalArtifacts } from "./bundle/external-artifacts.ts";
import { locator } from "./deployment/locate.ts";
import { namedRevisions, startApplierService } from "./deployment/service.ts";
import { Targets } from "./deployment/targets.ts";
import { startLifeCycle } from "./life-cycle.ts";
import { type ExtensionSettings, startExtension } from "./lifecycle/extension.ts";
import { deploymentHolds, lifecycleStatus } from "./lifecycle/status.ts";
import { fillCache } from "./runtime/cache.ts";
import { ClusterApiKind } from "./runtime/cluster-api-kind.ts";
import { Clusters } from "./runtime/clusters.ts";
import { Election, type ElectionSettings } from "./runtime/election.ts";
import type { Log } from "./runtime/log.ts";
import type { Monitored } from "./runtime/monitor.ts";
import { Notifier, readRecipientUrl, type Recipient } from "./runtime/notifier.ts";
import { ClusterReferenced } from "./runtime/references.ts";
import { ClusterResources, type Duty } from "./runtime/resources.ts";
import { startSetService } from "./set/service.ts";

export interface ControllerSettings extends SourceSettings {
  /** All namespaces when absent. */
  namespace?: string | undefined;
  extension?: ExtensionSettings | undefined;
  leaseNamespace: string;
  election?: ElectionSettings | undefined;
  metricsAddr?: ListenAddress | undefined;
  recipients: Recipient[];
}

export interface Running {
  /** Resolves if it must stop of its own accord. */
  failed?: Promise<Failure> | undefined;
  stop(): Promise<void>;
}

/** Starts every reconciler against a management cluster. */
export async function startController(
  access: ClusterAccess,
  settings: ControllerSettings,
  log: Log,
): Promise<Running> {
  const { namespace, limits } = settings;
  await Promise.all(settings.recipients.map(readRecipientUrl));
  const extension = settings.extension && (await startExtension(settings.extension, log));
  const shutdown = new AbortController();
  const { signal } = shutdown;
  setMaxListeners(0, signal);
  const connection = new Connection(access);
  const api = new KubeApi(connection, { signal });
  const election = settings.election && new Election(api, settings.election, log);
  let isReady = false;
  const monitored: Monitored = {
    isReady: () => isReady,
    isLeading: () => election?.isLeading ?? isReady,
    resources: () =>
      isReady ? [bundles, deployments, sets].flatMap(({ cache }): Resource[] => [...cache.values()]) : [],
  };
  // The metrics library is large, and most runs have no use for it.
  const monitor =
    settings.metricsAddr &&
    (await (await import("./runtime/monitor.ts")).startMonitor(settings.metricsAddr, monitored, log));
  const duty: Duty = {
    begins: election?.won ?? Promise.resolve(),
    onPass: (kind, seconds) => monitor?.onPass(kind, seconds),
  };
  await checkInstalled(api, namespace, extension && log);

  const bundles = new ClusterResources<Bundle>(api, BUNDLE, duty, log);
  const deployments = new ClusterResources<BundleDeployment>(api, BUNDLE_DEPLOYMENT, duty, log);
  const sets = new ClusterResources<BundleSet>(api, BUNDLE_SET, duty, log);
  const clusters = new Clusters(api, namespace, log);
  const machines = new ClusterApiKind(api, MACHINE_KIND, { namespace, log, trim: trimmed });
  const secrets = new ClusterReferenced(api, SECRET);
  const serviceAccounts = new ClusterReferenced(api, SERVICE_ACCOUNT);
  const configMaps = new ClusterReferenced(api, CONFIG_MAP);
  await Promise.all([
    configMaps.fill(namespace, log),
    serviceAccounts.fill(namespace, log),
    fillCache(bundles.cache, api, { type: BUNDLE, namespace }, log),
    fillCache(deployments.cache, api, { type: BUNDLE_DEPLOYMENT, namespace }, log),
    fillCache(sets.cache, api, { type: BUNDLE_SET, namespace }, log),
    clusters.start(),
    machines.start(),
    secrets.fill(namespace, log),
  ]);

  const source = await startSourceService(settings, {
    bundles,
    stores: { secrets, serviceAccounts },
    namedRevisions: () => namedRevisions(deployments.cache),
    allowLayouts: false,
    extraRoutes: [],
    log,
    signal,
  });
  const externalArtifacts = new ExternalArtifacts(api, bundles, log);
  externalArtifacts.start(namespace);
  const targets = new Targets(locator({ secrets, local: access, allowLinkLocal: settings.allowLinkLocal }));
  const shared = {
    bundles: bundles.cache,
    stores: { secrets, configMaps },
    clusters,
    artifacts: source,
    limits,
    log,
  };
  const applier: ReturnType<typeof startApplierService> = startApplierService({
    ...shared,
    holdsOf: (deployment) => deploymentHolds(deployment, lifeCycle.roster),
    deployments,
    targets,
    management: { api, namespace, resources: deployments },
  });
  const fleet: ReturnType<typeof startSetService> = startSetService({
    lifecycleOf: (set) =>
      lifecycleStatus(
        set,
        clusters.inNamespace(set.metadata.namespace),
        lifeCycle.roster,
        extension !== undefined,
      ),
    ...shared,
    api,
    resources: sets,
    deployments: deployments.cache,
    asker: targets,
    signal,
  });
  const lifeCycle = startLifeCycle({
    api,
    signal,
    namespace,
    leaseNamespace: settings.leaseNamespace,
    begins: duty.begins,
    extension,
    fleet,
    deployments,
    machines: machines.cache,
    applier,
    targets,
    log,
  });
  log.info({ server: access.server.host, namespace }, "controller started");
  for (const notifier of settings.recipients.map((recipient) => new Notifier(recipient, log)))
    void duty.begins.then(() => {
      notifier.follow(bundles.cache);
      notifier.follow(sets.cache);
      notifier.follow(deployments.cache);
      return notifier.deliver(signal);
    });
  isReady = true;
  void election?.stand();
  return {
    failed: election?.lost,
    async stop() {
      isReady = false;
      const stopped = Promise.all([
        extension?.stop(),
        lifeCycle.stop(),
        fleet.stop(),
        applier.stop(),
        source.stop(),
        externalArtifacts.stop(),
      ]);
      shutdown.abort();
      await stopped;
      await Promise.all([election?.resign(), monitor?.stop()]);
      connection.close();
    },
  };
}

/** A mistake in the set-up should end the process with its cause, not fill the log with retries. */
async function checkInstalled(
  api: KubeApi,
  namespace: string | undefined,
  outlasting: Log | undefined,
): Promise<void> {
  for (const type of [BUNDLE, BUNDLE_DEPLOYMENT, BUNDLE_SET]) {
    try {
      await api.send({ path: resourcePath(type, { namespace }), query: { limit: 1 } });
    } catch (error) {
      // With the extension it stays up through an outage, and the watches go on trying: Cluster API needs its discovery.
      if (outlasting && isClusterWide(error)) {
        outlasting.warn({ error: messageOf(error) }, "the management cluster does not answer yet");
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
