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
import { kubeconfigIn, kubeconfigSecretOf } from "../kube/config/secret.ts";
import { SECRET } from "../kube/resource-types.ts";
import { Connection } from "../kube/transport/connection.ts";
import { listAndWatch } from "../kube/watch.ts";
import { type BundleClient, type Cancellable, connect, type ConnectOptions } from "./client.ts";

export interface ProvisionOptions extends Omit<ConnectOptions, "from">, Cancellable {
  /** Hears of what cannot be told in a status. */
  onError?: ((error: Error) => void) | undefined;
}

export interface Provision {
  deployment: BundleDeployment;
  artifact: Artifact;
  /** A folder with the artifact's files. It is removed afterwards. */
  folder: string;
  /** A file with the target's kubeconfig, which runs no command and names no other file. */
  kubeconfig: string;
  /** Aborts when there is something newer to apply. */
  signal: AbortSignal;
}

const AT_ONCE = 8;
const MAX_MESSAGE_LENGTH = 4096;

/**
 * Calls `apply` for each deployment of the namespace that names this provisioner: on every change, on its interval, and
 * again after a failure. What it returns or throws becomes the Ready condition. It runs until the signal aborts.
 */
export async function provision(
  name: string,
  apply: (job: Provision) => Promise<void>,
  options: ProvisionOptions = {},
): Promise<void> {
  const { signal, onError } = options;
  const [client, access] = await Promise.all([connect(options), loadKubeconfig(options)]);
  const connection = new Connection(access);
  const api = new KubeApi(connection, { signal });
  const turns = new Semaphore(AT_ONCE);
  const running = new Map<string, { input: string; end: AbortController; done: Promise<void> }>();

  const keepApplied = async (
    deployment: BundleDeployment,
    artifact: Artifact,
    end: AbortSignal,
  ): Promise<void> => {
    for (let failures = 0; !end.aborted;) {
      const error = await turns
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
  const notice = (key: string, deployment: BundleDeployment | undefined): void => {
    const artifact = deployment?.spec.provisioner === name ? dueArtifact(deployment) : undefined;
    const { uid, generation, annotations } = deployment?.metadata ?? {};
    const [input, earlier] = [
      toJson(artifact ? [uid, generation, annotations, artifact.url] : []),
      running.get(key),
    ];
    if (earlier?.input === input) return;
    earlier?.end.abort();
    if (!earlier && !artifact) return;
    const end = new AbortController();
    setMaxListeners(0, end.signal);
    // The entry stays until the previous run has ended, so that two runs for one deployment never overlap.
    const done = (earlier?.done ?? Promise.resolve()).then(async () => {
      if (deployment && artifact) await keepApplied(deployment, artifact, end.signal);
      else if (running.get(key)?.end === end) running.delete(key);
    });
    running.set(key, { input, end, done });
  };

  await listAndWatch(
    api,
    { type: BUNDLE_DEPLOYMENT, namespace: options.namespace ?? access.namespace },
    {
      onList(objects) {
        const listed = new Map(
          objects.map((object) => [object.metadata.name, object as unknown as BundleDeployment]),
        );
        for (const key of new Set([...running.keys(), ...listed.keys()])) notice(key, listed.get(key));
      },
      onChange: (object, deleted) =>
        notice(object.metadata.name, deleted ? undefined : (object as unknown as BundleDeployment)),
      onError: (error) => onError?.(error),
    },
  );
  for (const { end } of running.values()) end.abort();
  await Promise.all([...running.values()].map(({ done }) => done));
  client.close();
  connection.close();
}

/** A new pin reaches the spec before its artifact reaches the status, and the old one must not pass for it. */
function dueArtifact({ metadata, spec, status }: BundleDeployment): Artifact | undefined {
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
      "this provisioner would have to lend its own rights to a local target; use a kubeconfig",
    );
  const origin = `the Secret ${namespace}/${reference.name}`;
  const text = kubeconfigIn(
    await api.get(SECRET, { namespace, name: reference.name }),
    reference.key,
    origin,
  );
  parseUntrustedKubeconfig(text, origin);
  const scratch = await mkdtemp(join(tmpdir(), "kubebundle-provision-"));
  try {
    const [folder, kubeconfig] = [join(scratch, "files"), join(scratch, "kubeconfig")];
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
  const present = (await api.get(BUNDLE_DEPLOYMENT, metadata)) as unknown as BundleDeployment | undefined;
  const before = findCondition(present?.status, "Ready");
  const [status, observedGeneration] = [error === undefined ? "True" : "False", metadata.generation];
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
    (!applied || present?.status?.appliedKubernetesVersion === appliedKubernetesVersion);
  if (!present || isReported) return;
  await api.patch(
    BUNDLE_DEPLOYMENT,
    metadata,
    { status: { observedGeneration, attemptedRevision: revision, ...applied, conditions: [ready] } },
    { subresource: "status" },
  );
}
