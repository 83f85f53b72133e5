import { setMaxListeners } from "node:events";
import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE_SET, type BundleSet } from "../../schemas/api/bundle-set.ts";
import { BUNDLE, type Bundle } from "../../schemas/api/bundle.ts";
import type { Reason } from "../../schemas/api/reasons.ts";
import { type Condition, findCondition, type Resource } from "../../schemas/api/resource.ts";
import type { KubeObject, ResourceType } from "../../schemas/external/object.ts";
import type { Limits } from "../../schemas/limits.ts";
import { mapConcurrently, sleep } from "../../src/base/concurrency.ts";
import { Failure, messageOf } from "../../src/base/failure.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import { KubeApi } from "../../src/kube/client.ts";
import type { ClusterConfig } from "../../src/kube/config/cluster-config.ts";
import { CONFIG_MAP, SECRET, SERVICE_ACCOUNT } from "../../src/kube/resource-types.ts";
import { Connection } from "../../src/kube/transport/connection.ts";
import { listAll } from "../../src/kube/watch.ts";
import type { ArtifactReader } from "../../src/source/artifact-reader.ts";
import { oneOffSettings, setupBundleController } from "../bundle/setup.ts";
import { Clusters } from "../clusterapi/clusters.ts";
import { DesiredStateLoader } from "../deployment/desired-state.ts";
import { Cache, keyOf } from "../runtime/cache.ts";
import { createLog } from "../runtime/log.ts";
import { type ObjectReader, readOnceReader } from "../runtime/object-reader.ts";
import { UNTRACKED } from "../runtime/reconciler.ts";
import { MemoryResourceStore } from "../runtime/resource-store.ts";
import { snapshotDeps } from "../set/setup.ts";
import { readSnapshot, type SetSnapshot, type SnapshotDeps } from "../set/snapshot.ts";
import type { Probe } from "../set/version-probe.ts";
import { targetResolver } from "../targets/config.ts";
import { TargetPool } from "../targets/pool.ts";
import { bundleFromCandidate, type Candidate } from "./candidate.ts";
import type { ResourceFile } from "./resource-file.ts";

export interface FleetReaderOptions {
  access: ClusterConfig;
  namespace: string;
  /** The set to look at. The default is those of the file. */
  set?: string | undefined;
  /** Looks at every set of the namespace, unless one is named. */
  everySet?: boolean | undefined;
  /** Its documents stand in for their namesakes in the cluster. */
  file?: ResourceFile | undefined;
  candidate?: Candidate | undefined;
  limits: Limits;
  allowLinkLocal?: boolean | undefined;
}

/** The controller's parts, put together for a command that reads a fleet and writes nothing. */
export interface FleetReader {
  sets: BundleSet[];
  bundles: Cache<Bundle>;
  clusters: Clusters;
  targets: TargetPool;
  contents: DesiredStateLoader;
  signal: AbortSignal;
  snapshot(set: BundleSet): Promise<SetSnapshot>;
}

const POLL_MS = 20;

export async function withFleetReader<T>(
  options: FleetReaderOptions,
  work: (reader: FleetReader) => Promise<T>,
): Promise<T> {
  const { access, namespace, file, limits, allowLinkLocal } = options;
  const [shutdown, log] = [new AbortController(), createLog("error")];
  const { signal } = shutdown;
  setMaxListeners(0, signal);
  const api = new KubeApi(new Connection(access), { signal });
  const referenced = (type: ResourceType): ObjectReader => readOnceReader(api, type, file?.referenced(type));
  const stores = {
    secrets: referenced(SECRET),
    configMaps: referenced(CONFIG_MAP),
    serviceAccounts: referenced(SERVICE_ACCOUNT),
  };
  const [givenSets, givenBundles] = [
    file?.take<BundleSet>(BUNDLE_SET) ?? [],
    file?.take<Bundle>(BUNDLE) ?? [],
  ];
  const clusters = new Clusters(api, namespace, log);
  const [sets, bundles, deployments] = await Promise.all([
    load(api, BUNDLE_SET, namespace, givenSets),
    load(api, BUNDLE, namespace, givenBundles),
    load<BundleDeployment>(api, BUNDLE_DEPLOYMENT, namespace, []),
    clusters.start(),
  ]);
  const subjects = chooseSets(options, sets, givenSets, givenBundles);

  const standIn = options.candidate && (await bundleFromCandidate(options.candidate, namespace, subjects));
  const needed = new Set(
    subjects
      .flatMap(({ spec }) => spec.bundles.map(({ name }) => name))
      .filter((name) => name !== standIn?.bundle.metadata.name),
  );
  // Each is resolved here, with its own credentials and keys, since the controller's store may be out of the caller's reach.
  const resolved = new MemoryResourceStore(
    [...bundles.values()]
      .filter(({ metadata }) => needed.has(metadata.name))
      .map((bundle) => (bundle.spec.suspend ? bundle : { ...bundle, status: undefined })),
  );
  const source = await setupBundleController(oneOffSettings({ limits, allowLinkLocal }, [namespace]), {
    bundles: resolved,
    stores,
    referencedRevisions: () => new Map(),
    allowLayouts: false,
    extraRoutes: [],
    log,
    signal,
  });
  const targets = new TargetPool(targetResolver({ secrets: stores.secrets, allowLinkLocal }));
  try {
    await untilResolved(resolved.cache);
    bundles.replaceAll([...resolved.cache.values(), ...(standIn ? [standIn.bundle] : [])]);
    const artifacts: ArtifactReader = {
      resolve: (bundle, ...rest) =>
        bundle === standIn?.bundle ? Promise.resolve(standIn.artifact) : source.resolve(bundle, ...rest),
      read: (bundle, artifact) =>
        bundle === standIn?.bundle ? Promise.resolve(standIn.bytes) : source.read(bundle, artifact),
    };
    const shared = { api, sets, bundles, deployments, clusters, stores, artifacts, limits };
    const survey = (set: BundleSet): Promise<SetSnapshot> =>
      readSnapshotWithVersions(set, snapshotDeps(shared), targets, signal);
    return await work({
      sets: subjects,
      bundles,
      clusters,
      targets,
      contents: new DesiredStateLoader(shared),
      signal,
      snapshot: survey,
    });
  } finally {
    const stopped = source.stop();
    shutdown.abort();
    await stopped;
    targets.close();
  }
}

/** A given document keeps the live one's identity and record. */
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
  const isConcerned = ({ metadata, spec }: BundleSet): boolean =>
    name === undefined
      ? everySet === true ||
        (file !== undefined && givenSets.length + givenBundles.length === 0) ||
        givenSets.some((given) => given.metadata.name === metadata.name) ||
        givenBundles.some((given) => spec.bundles.some((choice) => choice.name === given.metadata.name))
      : metadata.name === name;
  const chosen = [...sets.values()].filter(isConcerned);
  if (chosen.length > 0 || (name === undefined && !file && !everySet)) return chosen;
  const problem =
    name === undefined
      ? `no BundleSet of the namespace ${namespace} is concerned; check -n, or add one with -f`
      : `there is no BundleSet ${namespace}/${name}; check the name and -n`;
  throw new Failure("InvalidSpec", problem);
}

async function untilResolved(bundles: Cache<Bundle>): Promise<void> {
  const readiness = (): (Condition | undefined)[] =>
    [...bundles.values()].map(({ status }) => findCondition(status, "Ready"));
  while (readiness().includes(undefined)) await sleep(POLL_MS, undefined);
  for (const { metadata, status } of bundles.values()) {
    const ready = findCondition(status, "Ready");
    if (ready && !status?.artifact)
      throw new Failure(
        ready.reason as Reason,
        `the Bundle ${metadata.name} cannot be read from here: ${ready.message}`,
      );
  }
}

/** The controller goes on without a cluster's answer; a command waits for it. */
async function readSnapshotWithVersions(
  set: BundleSet,
  sources: SnapshotDeps,
  targets: TargetPool,
  signal: AbortSignal,
): Promise<SetSnapshot> {
  const unasked: KubeObject[] = [];
  const first = await readSnapshot(
    set,
    sources,
    (cluster) => {
      unasked.push(cluster);
      return {};
    },
    UNTRACKED,
  );
  if (unasked.length === 0) return first;
  const probes = await mapConcurrently(unasked, 64, async ({ metadata }): Promise<[string, Probe]> => {
    try {
      const version = await targets.getServerVersion(metadata, signal);
      return [metadata.name, { observed: version ? { version, sinceMs: Date.now() } : undefined }];
    } catch (error) {
      return [metadata.name, { problem: messageOf(error) }];
    }
  });
  const answers = new Map(probes);
  return readSnapshot(set, sources, ({ metadata }) => answers.get(metadata.name) ?? {}, UNTRACKED);
}
