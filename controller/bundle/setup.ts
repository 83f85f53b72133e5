import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Bundle } from "../../schemas/api/bundle.ts";
import type { Limits } from "../../schemas/limits.ts";
import { SingleFlight } from "../../src/base/concurrency.ts";
import { readVerified } from "../../src/base/digest.ts";
import { onDisk } from "../../src/base/disk.ts";
import { Failure, messageOf } from "../../src/base/failure.ts";
import { listen, type ListenAddress, type Route } from "../../src/net/server.ts";
import { CONTROLLER_RETRY, OciClient } from "../../src/oci/client.ts";
import type { ArtifactReader } from "../../src/source/artifact-reader.ts";
import { Source } from "../../src/source/oci/fetch.ts";
import type { SourcePolicy } from "../../src/source/policy.ts";
import { artifactRoute } from "../../src/source/server.ts";
import { ArtifactStore } from "../../src/source/store.ts";
import { keyOf } from "../runtime/cache.ts";
import { Controller } from "../runtime/controller.ts";
import type { Log } from "../runtime/log.ts";
import type { ResourceStore } from "../runtime/resource-store.ts";
import { ArtifactIndex, type ArtifactIndexDeps } from "./artifact-index.ts";
import { bundleReconciler, type BundleReconcilerDeps } from "./reconciler.ts";
import { revisionRoute } from "./remote-reader.ts";
import { readSecrets, type SecretStores } from "./secrets.ts";
import { readWebhookToken, webhookRoute } from "./webhook.ts";

const LONGEST_SWEEP_GAP_MS = 30_000;

export interface SourceSettings {
  /** Without it, a temporary folder that is removed on exit. */
  storageDir?: string | undefined;
  artifactAddr: ListenAddress;
  artifactUrl?: string | undefined;
  /** The most bytes that the store holds. */
  storageLimit: number;
  /** How long a replaced artifact is still served. */
  retentionMs: number;
  webhook?: { address: ListenAddress; tokenFile: string } | undefined;
  policy: Omit<SourcePolicy, "allowLayouts">;
  allowLinkLocal?: boolean | undefined;
  limits: Limits;
}

/** For a command that reads Bundles once, with the caller's own cloud identity and no operator's policy. */
export function oneOffSettings(
  own: Pick<SourceSettings, "limits" | "allowLinkLocal">,
  namespaces: string[],
): SourceSettings {
  return {
    ...own,
    artifactAddr: { host: "127.0.0.1", port: 0 },
    storageLimit: Infinity,
    retentionMs: Infinity,
    policy: { allowedRegistries: [], requireVerification: false, cloudIdentityNamespaces: namespaces },
  };
}

export interface SourceDeps {
  bundles: ResourceStore<Bundle>;
  stores: SecretStores;
  referencedRevisions: ArtifactIndexDeps["referencedRevisions"];
  allowLayouts: boolean;
  extraRoutes: Route[];
  log: Log;
  signal: AbortSignal;
}

export interface SourceService extends ArtifactReader {
  url: string;
  stop(): Promise<void>;
}

/** Reconciles Bundles and serves their artifacts: the same whether they come from a cluster or from a file. */
export async function setupBundleController(
  settings: SourceSettings,
  deps: SourceDeps,
): Promise<SourceService> {
  const { bundles, stores, referencedRevisions, allowLayouts, log, signal } = deps;
  const { retentionMs, webhook } = settings;
  const logFailure =
    (message: string) =>
    (error: unknown): void =>
      log.warn({ error: messageOf(error) }, message);
  if (webhook) await readWebhookToken(webhook.tokenFile);
  const [routes, hooks]: [Route[], Route[]] = [[], []];
  const server = await listen(settings.artifactAddr, routes, logFailure("cannot serve a request"));
  const hookServer = webhook && (await listen(webhook.address, hooks, logFailure("cannot answer a webhook")));
  const folder =
    settings.storageDir ??
    (await onDisk("make a temporary folder", () => mkdtemp(join(tmpdir(), "kubebundle-"))));
  const store = await ArtifactStore.open(folder, {
    maxBytes: settings.storageLimit,
    pinned: () => index.current(),
  });

  const url = settings.artifactUrl?.replace(/\/+$/, "") ?? server.url;
  const policy = { ...settings.policy, allowLayouts };
  const client = new OciClient(settings.limits, CONTROLLER_RETRY, settings);
  const source = new Source({ client, store, policy, baseUrl: url });
  const requireFile: BundleReconcilerDeps["requireFile"] = (bundle, artifact) =>
    index.requireFile(bundle, artifact);
  const controller = new Controller(bundleReconciler({ source, stores, policy, requireFile }), bundles, log);
  const index: ArtifactIndex = new ArtifactIndex({
    bundles: bundles.cache,
    store,
    policy,
    fetch: async (bundle, revision) =>
      source.fetchRevision(
        bundle,
        await readSecrets(bundle, stores, { track: () => undefined }),
        revision,
        signal,
      ),
    referencedRevisions,
    onMissing: (key) => controller.enqueueUnlessThrottled(key, { unlessFailing: true }),
    retentionMs,
  });
  routes.push(
    artifactRoute((address) => index.open(address)),
    ...deps.extraRoutes,
  );
  if (webhook)
    hooks.push(
      webhookRoute(webhook.tokenFile, bundles.cache, (key) => controller.enqueueUnlessThrottled(key)),
    );

  for (const { type, changes } of [stores.secrets, stores.serviceAccounts])
    controller.watch(type.kind, changes);
  controller.start();
  const sweeps = new SingleFlight<void>();
  const sweep = (): void =>
    void sweeps.run("", () => index.collectGarbage().catch(logFailure("cannot sweep the store")));
  const sweeper = setInterval(sweep, Math.min(retentionMs / 2, LONGEST_SWEEP_GAP_MS));
  log.info({ url, storageDir: folder, webhook: hookServer?.url }, "serving artifacts");

  const service: SourceService = {
    url,
    async resolve(bundle, revision, onRead) {
      const { namespace, generation } = bundle.metadata;
      const basis = [String(generation)];
      if (revision !== bundle.status?.artifact?.revision) {
        await readSecrets(bundle, stores, {
          track(kind, name) {
            onRead(kind, name);
            const { changes } = kind === stores.secrets.type.kind ? stores.secrets : stores.serviceAccounts;
            basis.push(changes.get(keyOf({ namespace, name }))?.metadata.resourceVersion ?? "");
          },
        });
      }
      return index.resolve(bundle, revision, basis.join());
    },
    async read({ metadata }, artifact) {
      const file = await index.open({ ...metadata, digest: artifact.digest });
      if (!file)
        throw new Failure("ArtifactUnavailable", `revision ${artifact.revision} is no longer served`);
      if (!file.handle) return file.bytes;
      try {
        const content = file.handle.createReadStream({ start: 0, autoClose: false });
        return await readVerified(
          content,
          { digest: artifact.digest, size: file.size },
          `revision ${artifact.revision}`,
        );
      } finally {
        await file.handle.close();
      }
    },
    async stop() {
      clearInterval(sweeper);
      await Promise.all([controller.stop(), server.close(), hookServer?.close()]);
      await client.close();
      if (!settings.storageDir) await rm(folder, { recursive: true, force: true });
    },
  };
  routes.push(revisionRoute(service, bundles.cache, referencedRevisions));
  return service;
}
