import { setMaxListeners } from "node:events";
import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE_SET, type BundleSet } from "../../schemas/api/bundle-set.ts";
import { BUNDLE, type Bundle } from "../../schemas/api/bundle.ts";
import type { Resource } from "../../schemas/api/resource.ts";
import type { KubeObject, ResourceType } from "../../schemas/external/object.ts";
import type { Limits } from "../../schemas/limits.ts";
import { mapConcurrently } from "../../src/base/concurrency.ts";
import { Failure, messageOf } from "../../src/base/failure.ts";
import { timestamp } from "../../src/base/time.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import { KubeApi } from "../../src/kube/client.ts";
import type { ClusterConfig } from "../../src/kube/config/cluster-config.ts";
import { CONFIG_MAP, SECRET, SERVICE_ACCOUNT } from "../../src/kube/resource-types.ts";
import { Connection } from "../../src/kube/transport/connection.ts";
import { listAll } from "../../src/kube/watch.ts";
import type { ArtifactReader } from "../../src/source/artifact-reader.ts";
import { oneOffSettings, openFetcher } from "../bundle/fetcher.ts";
import { bundleReconciler } from "../bundle/reconciler.ts";
import { Clusters } from "../clusterapi/clusters.ts";
import { DesiredStateLoader } from "../deployment/desired-state.ts";
import { Cache, keyOf } from "../runtime/cache.ts";
import { withOutcome } from "../runtime/conditions.ts";
import { parseKnownSpec } from "../runtime/known-spec.ts";
import { createLog } from "../runtime/log.ts";
import { type ObjectReader, readOnceReader } from "../runtime/object-reader.ts";
import { type Reconciler, type ReconcileResult, UNTRACKED } from "../runtime/reconciler.ts";
import { snapshotDeps } from "../set/setup.ts";
import { readSnapshot, type SetSnapshot, type SnapshotDeps } from "../set/snapshot.ts";
import type { Probe } from "../set/version-probe.ts";
import { targetResolver } from "../targets/config.ts";
import { TargetPool } from "../targets/pool.ts";
import { bundleFromCandidate, type Candidate } from "./candidate.ts";
import type { ResourceFile } from "./resource-file.ts";

export interface FleetReaderOptions {
  clusterConfig: ClusterConfig;
  namespace: string;
  /** The set to read. The default is the sets of the file. */
  set?: string | undefined;
  /** Reads every set of the namespace, unless `set` names one. */
  everySet?: boolean | undefined;
  /** The file's documents replace the resources of the same name in the cluster. */
  file?: ResourceFile | undefined;
  candidate?: Candidate | undefined;
  limits: Limits;
  allowLinkLocal?: boolean | undefined;
}

/** The controller's components, assembled for a command that reads a fleet and writes nothing. */
export interface FleetReader {
  sets: BundleSet[];
  bundles: Cache<Bundle>;
  clusters: Clusters;
  targets: TargetPool;
  loader: DesiredStateLoader;
  signal: AbortSignal;
  snapshot(set: BundleSet): Promise<SetSnapshot>;
}

export async function withFleetReader<T>(
  options: FleetReaderOptions,
  work: (reader: FleetReader) => Promise<T>,
): Promise<T> {
  const { clusterConfig, namespace, file, limits, allowLinkLocal } = options;
  const shutdown = new AbortController();
  const log = createLog("error");
  const { signal } = shutdown;
  setMaxListeners(0, signal);
  const api = new KubeApi(new Connection(clusterConfig), { signal });
  const referenced = (type: ResourceType): ObjectReader => readOnceReader(api, type, file?.referenced(type));
  const stores = {
    secrets: referenced(SECRET),
    configMaps: referenced(CONFIG_MAP),
    serviceAccounts: referenced(SERVICE_ACCOUNT),
  };
  const givenSets = file?.take<BundleSet>(BUNDLE_SET) ?? [];
  const givenBundles = file?.take<Bundle>(BUNDLE) ?? [];
  const clusters = new Clusters(api, namespace, log);
  const [sets, bundles, deployments] = await Promise.all([
    load(api, BUNDLE_SET, namespace, givenSets),
    load(api, BUNDLE, namespace, givenBundles),
    load<BundleDeployment>(api, BUNDLE_DEPLOYMENT, namespace, []),
    clusters.start(),
  ]);
  const chosenSets = chooseSets(options, sets, givenSets, givenBundles);

  const candidate =
    options.candidate && (await bundleFromCandidate(options.candidate, namespace, chosenSets));
  const needed = new Set(
    chosenSets
      .flatMap(({ spec }) => spec.bundles.map(({ name }) => name))
      .filter((name) => name !== candidate?.bundle.metadata.name),
  );
  const fetcher = await openFetcher(oneOffSettings({ limits, allowLinkLocal }, [namespace]), {
    bundles,
    stores,
    allowLayouts: false,
    signal,
  });
  const resolveTarget = targetResolver({ secrets: stores.secrets, allowLinkLocal });
  const targets = new TargetPool(resolveTarget, (config) => new Connection(config));
  try {
    // Each Bundle is fetched here, with its own credentials and keys, because the caller may not reach the controller's store.
    const resolved = await mapConcurrently(
      [...bundles.values()].filter(({ metadata }) => needed.has(metadata.name)),
      16,
      (bundle) => resolveBundle(bundle, bundleReconciler(fetcher, stores), signal),
    );
    bundles.replaceAll([...resolved, ...(candidate ? [candidate.bundle] : [])]);
    const artifacts: ArtifactReader = {
      resolve: (bundle, ...rest) =>
        bundle === candidate?.bundle ? Promise.resolve(candidate.artifact) : fetcher.resolve(bundle, ...rest),
      read: (bundle, artifact) =>
        bundle === candidate?.bundle ? Promise.resolve(candidate.bytes) : fetcher.read(bundle, artifact),
    };
    const { configMaps } = stores;
    const snapshots = snapshotDeps({
      api,
      sets,
      bundles,
      deployments,
      clusters,
      configMaps,
      artifacts,
      limits,
    });
    return await work({
      sets: chosenSets,
      bundles,
      clusters,
      targets,
      loader: new DesiredStateLoader({ bundles, artifacts, stores, clusters, limits }),
      signal,
      snapshot: (set) => readSnapshotWithVersions(set, snapshots, targets, signal),
    });
  } finally {
    shutdown.abort();
    targets.close();
    await fetcher.close();
  }
}

/**
 * Lists the resources of a kind and adds the given documents. A document replaces only the spec of a live resource,
 * which keeps its UID and rollout record.
 */
async function load<T extends Resource>(
  api: KubeApi,
  type: ResourceType,
  namespace: string,
  given: T[],
): Promise<Cache<T>> {
  const stray = given.find(({ metadata }) => metadata.namespace !== namespace);
  if (stray)
    throw new Failure(
      "InvalidSpec",
      `the ${type.kind} ${stray.metadata.name} is in the namespace ${stray.metadata.namespace}; pass that with -n`,
    );
  const cache = new Cache<T>();
  try {
    cache.replaceAll((await listAll(api, { type, namespace })).objects as unknown as T[]);
  } catch (error) {
    // Before the first install there is no CRD, and no resource either.
    if (!hasStatus(error, 404)) throw error;
  }
  cache.replaceAll([
    ...cache.values(),
    ...given.map((resource) => {
      const live = cache.get(keyOf(resource.metadata));
      return live
        ? { ...live, metadata: { ...live.metadata, resourceVersion: undefined }, spec: resource.spec }
        : resource;
    }),
  ]);
  return cache;
}

function chooseSets(
  { namespace, set: name, file, everySet }: FleetReaderOptions,
  sets: Cache<BundleSet>,
  givenSets: BundleSet[],
  givenBundles: Bundle[],
): BundleSet[] {
  const isAffected = ({ metadata, spec }: BundleSet): boolean =>
    name === undefined
      ? everySet === true ||
        (file !== undefined && givenSets.length + givenBundles.length === 0) ||
        givenSets.some((given) => given.metadata.name === metadata.name) ||
        givenBundles.some((given) => spec.bundles.some((choice) => choice.name === given.metadata.name))
      : metadata.name === name;
  const chosen = [...sets.values()].filter(isAffected);
  if (chosen.length > 0 || (name === undefined && !file && !everySet)) return chosen;
  const problem =
    name === undefined
      ? `no BundleSet of the namespace ${namespace} is affected; check -n, or add one with -f`
      : `there is no BundleSet ${namespace}/${name}; check the name and -n`;
  throw new Failure("InvalidSpec", problem);
}

/** Returns the Bundle with the status that a reconcile would give it. A suspended Bundle keeps the artifact that it has. */
async function resolveBundle(
  stored: Bundle,
  reconciler: Reconciler<Bundle>,
  signal: AbortSignal,
): Promise<Bundle> {
  const { spec, unknownFields } = parseKnownSpec(BUNDLE.spec, stored.spec);
  if (spec.suspend && stored.status?.artifact) return stored;
  const ctx = {
    ...UNTRACKED,
    signal,
    unknownFields,
    addSecrets: () => undefined,
    ensureFinalizer: () => Promise.resolve(),
  };
  const result: ReconcileResult<Bundle> = spec.suspend
    ? { kind: "waiting", reason: "Suspended", message: "spec.suspend is true" }
    : await reconciler.reconcile({ ...stored, spec, status: undefined }, ctx);
  if (result.kind === "ready") {
    const { generation } = stored.metadata;
    const conditions = withOutcome(result, [], generation, timestamp());
    return { ...stored, status: { ...result.status, observedGeneration: generation, conditions } };
  }
  if (result.kind === "failed" && !(result.error instanceof Failure)) throw result.error as Error;
  const { reason, message } = result.kind === "failed" ? (result.error as Failure) : result;
  throw new Failure(
    reason,
    `the Bundle ${stored.metadata.name} cannot be fetched from this machine: ${message}`,
  );
}

/** Reads a snapshot and waits for each cluster's version, which the controller would probe in the background. */
async function readSnapshotWithVersions(
  set: BundleSet,
  deps: SnapshotDeps,
  targets: TargetPool,
  signal: AbortSignal,
): Promise<SetSnapshot> {
  const unprobed: KubeObject[] = [];
  const first = await readSnapshot(
    set,
    deps,
    (cluster) => {
      unprobed.push(cluster);
      return {};
    },
    UNTRACKED,
  );
  if (unprobed.length === 0) return first;
  const probes = await mapConcurrently(unprobed, 64, async ({ metadata }): Promise<[string, Probe]> => {
    try {
      const version = await targets.getServerVersion(metadata, signal);
      return [metadata.name, { observed: version ? { version, sinceMs: Date.now() } : undefined }];
    } catch (error) {
      return [metadata.name, { problem: messageOf(error) }];
    }
  });
  const answers = new Map(probes);
  return readSnapshot(set, deps, ({ metadata }) => answers.get(metadata.name) ?? {}, UNTRACKED);
}
