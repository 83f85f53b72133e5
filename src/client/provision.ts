import { setMaxListeners } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { Artifact } from "../../schemas/api/bundle.ts";
import { durationMs } from "../../schemas/api/duration.ts";
import { findCondition } from "../../schemas/api/resource.ts";
import { replaceFolder } from "../archive/folder.ts";
import { backoffMs, Semaphore, sleep } from "../base/concurrency.ts";
import { writeFileAtomically } from "../base/disk.ts";
import { Failure, messageOf } from "../base/failure.ts";
import { toJson } from "../base/json.ts";
import { timestamp } from "../base/time.ts";
import { KubeApi } from "../kube/client.ts";
import { parseUntrustedKubeconfig } from "../kube/config/kubeconfig.ts";
import { loadKubeconfig } from "../kube/config/load.ts";
import { kubeconfigFromSecret, kubeconfigSecretOf } from "../kube/config/secret.ts";
import { SECRET } from "../kube/resource-types.ts";
import { Connection } from "../kube/transport/connection.ts";
import { listAndWatch } from "../kube/watch.ts";
import { type BundleClient, type Cancellable, connect, type ConnectOptions } from "./client.ts";

export interface ProvisionOptions extends Omit<ConnectOptions, "from">, Cancellable {
  /** Called with the errors that cannot be reported in a deployment's status. */
  onError?: ((error: Error) => void) | undefined;
}

export interface Provision {
  deployment: BundleDeployment;
  artifact: Artifact;
  /** A temporary folder with the artifact's files. It is removed when `apply` ends. */
  folder: string;
  /** The path of the target's kubeconfig. The kubeconfig runs no command and references no other file. */
  kubeconfig: string;
  /** Aborts when this run is outdated, for example because there is a newer revision to apply. */
  signal: AbortSignal;
}

const MAX_CONCURRENT_RUNS = 8;
const MAX_MESSAGE_LENGTH = 4096;

/**
 * Calls `apply` for each deployment in the namespace that names this provisioner: on every change, on the
 * deployment's interval, and again after a failure. The success or error of `apply` becomes the Ready condition. Runs
 * until the signal aborts.
 */
export async function provision(
  name: string,
  apply: (job: Provision) => Promise<void>,
  options: ProvisionOptions = {},
): Promise<void> {
  const { signal, onError } = options;
  const [client, config] = await Promise.all([connect(options), loadKubeconfig(options)]);
  const connection = new Connection(config);
  const api = new KubeApi(connection, { signal });
  const semaphore = new Semaphore(MAX_CONCURRENT_RUNS);
  const running = new Map<string, { input: string; end: AbortController; done: Promise<void> }>();

  const keepApplied = async (
    deployment: BundleDeployment,
    artifact: Artifact,
    end: AbortSignal,
  ): Promise<void> => {
    for (let failures = 0; !end.aborted;) {
      const error = await semaphore
        .take(() => runOnce(api, client, deployment, artifact, apply, end))
        .then(() => undefined, messageOf);
      if (!(end.aborted as boolean))
        await report(api, deployment, artifact, error).catch((cause: unknown) => onError?.(cause as Error));
      failures = error === undefined ? 0 : failures + 1;
      await sleep(
        failures > 0 ? backoffMs(failures, 1000, 60_000) : durationMs(deployment.spec.interval),
        end,
      ).catch(() => undefined);
    }
  };
  const onDeployment = (key: string, deployment: BundleDeployment | undefined): void => {
    const artifact = deployment?.spec.provisioner === name ? artifactToApply(deployment) : undefined;
    const { uid, generation, annotations } = deployment?.metadata ?? {};
    const input = toJson(artifact ? [uid, generation, annotations, artifact.url] : []);
    const previous = running.get(key);
    if (previous?.input === input) return;
    previous?.end.abort();
    if (!previous && !artifact) return;
    const end = new AbortController();
    setMaxListeners(0, end.signal);
    // The entry stays until the previous run has ended, so that two runs for one deployment never overlap.
    const done = (previous?.done ?? Promise.resolve()).then(async () => {
      if (deployment && artifact) await keepApplied(deployment, artifact, end.signal);
      else if (running.get(key)?.end === end) running.delete(key);
    });
    running.set(key, { input, end, done });
  };

  await listAndWatch(
    api,
    { type: BUNDLE_DEPLOYMENT, namespace: options.namespace ?? config.namespace },
    {
      onList(objects) {
        const listed = new Map(
          objects.map((object) => [object.metadata.name, object as unknown as BundleDeployment]),
        );
        for (const key of new Set([...running.keys(), ...listed.keys()])) onDeployment(key, listed.get(key));
      },
      onChange: (object, deleted) =>
        onDeployment(object.metadata.name, deleted ? undefined : (object as unknown as BundleDeployment)),
      onError: (error) => onError?.(error),
    },
  );
  for (const { end } of running.values()) end.abort();
  await Promise.all([...running.values()].map(({ done }) => done));
  client.close();
  connection.close();
}

/**
 * Returns the artifact to apply, if any. A new `spec.revision` is visible before its artifact is in the status, and
 * the old artifact must not be applied in its place.
 */
function artifactToApply({ metadata, spec, status }: BundleDeployment): Artifact | undefined {
  const artifact = status?.artifact;
  return !metadata.deletionTimestamp &&
    !spec.suspend &&
    (spec.revision ?? artifact?.revision) === artifact?.revision
    ? artifact
    : undefined;
}

async function runOnce(
  api: KubeApi,
  client: BundleClient,
  deployment: BundleDeployment,
  artifact: Artifact,
  apply: (job: Provision) => Promise<void>,
  signal: AbortSignal,
): Promise<void> {
  const { namespace } = deployment.metadata;
  const reference = kubeconfigSecretOf(deployment.spec.target);
  if (!reference)
    throw new Failure(
      "InvalidSpec",
      "this provisioner does not support a local target, because it would apply with its own permissions; use a kubeconfig",
    );
  const origin = `the Secret ${namespace}/${reference.name}`;
  const text = kubeconfigFromSecret(
    await api.get(SECRET, { namespace, name: reference.name }),
    reference.key,
    origin,
  );
  parseUntrustedKubeconfig(text, origin);
  const scratch = await mkdtemp(join(tmpdir(), "kubebundle-provision-"));
  try {
    const folder = join(scratch, "files");
    const kubeconfig = join(scratch, "kubeconfig");
    await replaceFolder(folder, await client.download(artifact, { signal }));
    await writeFileAtomically(kubeconfig, text, 0o600);
    await apply({ deployment, artifact, folder, kubeconfig, signal });
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function report(
  api: KubeApi,
  { metadata }: BundleDeployment,
  { revision }: Artifact,
  error: string | undefined,
): Promise<void> {
  const current = (await api.get(BUNDLE_DEPLOYMENT, metadata)) as unknown as BundleDeployment | undefined;
  const before = findCondition(current?.status, "Ready");
  const status = error === undefined ? "True" : "False";
  const observedGeneration = metadata.generation;
  const ready = {
    type: "Ready",
    status,
    reason: error === undefined ? "Succeeded" : "ApplyFailed",
    message: error?.slice(0, MAX_MESSAGE_LENGTH) ?? `applied revision ${revision}`,
    observedGeneration,
    lastTransitionTime: before?.status === status ? before.lastTransitionTime : timestamp(),
  };
  const appliedKubernetesVersion = metadata.annotations?.[ANNOTATIONS.kubernetesVersion.key];
  const applied = error === undefined && {
    appliedRevision: revision,
    appliedGeneration: observedGeneration,
    appliedKubernetesVersion,
  };
  const isReported =
    before?.message === ready.message &&
    before.observedGeneration === observedGeneration &&
    (!applied || current?.status?.appliedKubernetesVersion === appliedKubernetesVersion);
  if (!current || isReported) return;
  await api.patch(
    BUNDLE_DEPLOYMENT,
    metadata,
    { status: { observedGeneration, attemptedRevision: revision, ...applied, conditions: [ready] } },
    { subresource: "status" },
  );
}
