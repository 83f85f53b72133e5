// This folder runs the controllers' code inside a command. This file implements `apply -f`, `serve.ts` implements
// `serve`, and `fleet-reader.ts` and `plan.ts` read a fleet for `plan` and `render`.
import { setMaxListeners } from "node:events";
import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE, type Bundle } from "../../schemas/api/bundle.ts";
import { ensureNamespace } from "../../src/apply/preconditions.ts";
import { Failure, listSome } from "../../src/base/failure.ts";
import { toCanonicalJson } from "../../src/base/json.ts";
import { KubeApi } from "../../src/kube/client.ts";
import type { ClusterConfig } from "../../src/kube/config/cluster-config.ts";
import { kubeconfigSecretOf } from "../../src/kube/config/secret.ts";
import { CONFIG_MAP, SECRET, SERVICE_ACCOUNT } from "../../src/kube/resource-types.ts";
import { Connection } from "../../src/kube/transport/connection.ts";
import { type FetcherSettings, openFetcher } from "../bundle/fetcher.ts";
import { setupBundleController } from "../bundle/setup.ts";
import { DesiredStateLoader } from "../deployment/desired-state.ts";
import type { CliOverrides } from "../deployment/preconditions.ts";
import { setupDeploymentController } from "../deployment/setup.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import type { Log } from "../runtime/log.ts";
import type { ObjectReader } from "../runtime/object-reader.ts";
import { MemoryResourceStore } from "../runtime/resource-store.ts";
import { ownerFor, type ResolveTarget, targetResolver } from "../targets/config.ts";
import { TargetPool } from "../targets/pool.ts";
import type { ResourceFile } from "./resource-file.ts";
import { resolveLayoutPath } from "./serve.ts";

export interface FileRun {
  bundles: Cache<Bundle>;
  deployments: Cache<BundleDeployment>;
  stop(): Promise<void>;
}

export interface FileRunOptions {
  /** The folder that OCI layout paths are relative to. */
  folder: string;
  /** Loads the caller's kubeconfig. It is called only if a deployment targets that cluster. */
  ownCluster: () => Promise<ClusterConfig>;
  /** True if the caller named the cluster explicitly. It may then replace a kubeconfig Secret that the file lacks. */
  isClusterNamed: boolean;
  overrides: CliOverrides;
  settings: FetcherSettings;
  log: Log;
}

/** Runs the controller's own reconcilers over the documents of a file, so that a controller later finds nothing to change. */
export async function startFileRun(file: ResourceFile, options: FileRunOptions): Promise<FileRun> {
  const { settings, log } = options;
  const bundles = new MemoryResourceStore(
    file.take<Bundle>(BUNDLE).map((bundle) => resolveLayoutPath(options.folder, bundle)),
  );
  const documents = file.take<BundleDeployment>(BUNDLE_DEPLOYMENT);
  const stores = {
    secrets: file.referenced(SECRET),
    configMaps: file.referenced(CONFIG_MAP),
    serviceAccounts: file.referenced(SERVICE_ACCOUNT),
  };
  assertReferencesExist(documents, bundles.cache);
  const resolveTarget = await fileTargetResolver(documents, stores.secrets, options);

  const deployments = new MemoryResourceStore(documents);
  const shutdown = new AbortController();
  setMaxListeners(0, shutdown.signal);
  const fetcher = await openFetcher(settings, {
    bundles: bundles.cache,
    stores,
    allowLayouts: true,
    signal: shutdown.signal,
  });
  const targets = new TargetPool(resolveTarget, (config) => new Connection(config));
  const loader = new DesiredStateLoader({
    bundles: bundles.cache,
    artifacts: fetcher,
    stores,
    limits: settings.limits,
  });
  const controllers = [
    setupBundleController({ bundles, stores, fetcher, log }),
    setupDeploymentController({
      deployments,
      bundles: bundles.cache,
      stores,
      loader,
      targets,
      log,
      command: options.overrides,
    }),
  ];
  return {
    bundles: bundles.cache,
    deployments: deployments.cache,
    async stop() {
      const stopped = Promise.all(controllers.map((controller) => controller.stop()));
      shutdown.abort();
      await stopped;
      targets.close();
      await fetcher.close();
    },
  };
}

/** Throws if a reference is missing. A controller would wait for it, but nothing is added to a file later. */
function assertReferencesExist(deployments: BundleDeployment[], bundles: Cache<Bundle>): void {
  const keys = new Set(deployments.map(({ metadata }) => keyOf(metadata)));
  const missing = deployments.flatMap(({ metadata: { namespace, name }, spec }) => [
    ...(bundles.get(keyOf({ namespace, name: spec.bundleRef.name }))
      ? []
      : [`the Bundle ${spec.bundleRef.name} that ${name} applies`]),
    ...(spec.dependsOn ?? [])
      .filter((other) => !other.optional && !keys.has(keyOf({ namespace, name: other.name })))
      .map((other) => `the deployment ${other.name} that ${name} depends on`),
  ]);
  if (deployments.length === 0)
    missing.push(
      `a document of kind ${BUNDLE_DEPLOYMENT.kind} and apiVersion ${BUNDLE_DEPLOYMENT.apiVersion}`,
    );
  if (missing.length > 0) throw new Failure("InvalidSpec", `the file lacks ${listSome(missing)}; add it`);
}

async function fileTargetResolver(
  deployments: BundleDeployment[],
  secrets: ObjectReader,
  options: FileRunOptions,
): Promise<ResolveTarget> {
  const own: BundleDeployment[] = [];
  for (const deployment of deployments) {
    const reference = kubeconfigSecretOf(deployment.spec.target);
    if (
      !reference ||
      !(await secrets.get({ namespace: deployment.metadata.namespace, name: reference.name }))
    )
      own.push(deployment);
  }
  const targets = new Set(
    own.map(({ metadata, spec }) =>
      spec.target.local ? "local" : metadata.namespace + toCanonicalJson(spec.target),
    ),
  );
  const lacking = own.flatMap((deployment) => kubeconfigSecretOf(deployment.spec.target)?.name ?? []);
  if (lacking.length > 0 && (targets.size > 1 || !options.isClusterNamed)) {
    throw new Failure(
      "SecretUnavailable",
      `the file lacks the kubeconfig Secret ${listSome([...new Set(lacking)])}; add it, or, if all such deployments have one target, name that cluster with --kubeconfig or --context`,
    );
  }
  const config = own.length > 0 ? await options.ownCluster() : undefined;
  if (config) {
    const connection = new Connection(config);
    const namespaces = new Set(
      own.filter(({ spec }) => !spec.suspend).map((deployment) => ownerFor(deployment).inventory.namespace),
    );
    for (const name of namespaces) await ensureNamespace(new KubeApi(connection), name);
    connection.close();
  }
  const fromSecret = targetResolver({ secrets, allowLinkLocal: options.settings.allowLinkLocal });
  const ownKeys = new Set(own.map(({ metadata }) => keyOf(metadata)));
  // A new cluster has no ServiceAccount with permissions yet, so the caller's own identity is used without
  // impersonation.
  return (deployment, ctx) =>
    config && ownKeys.has(keyOf(deployment.metadata))
      ? Promise.resolve({ source: "own", config: () => config })
      : fromSecret(deployment, ctx);
}
