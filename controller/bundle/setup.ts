import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Bundle } from "../../schemas/api/bundle.ts";
import type { Limits } from "../../schemas/limits.ts";
import { SharedWork } from "../../src/base/concurrency.ts";
import { readVerified } from "../../src/base/digest.ts";
import { onDisk } from "../../src/base/disk.ts";
import { Failure, messageOf } from "../../src/base/failure.ts";
import { listen, type ListenAddress, type Route } from "../../src/net/server.ts";
import { IMPATIENT, OciClient } from "../../src/oci/client.ts";
import type { Artifacts } from "../../src/source/artifact-reader.ts";
import { Source } from "../../src/source/oci/fetch.ts";
import type { SourcePolicy } from "../../src/source/policy.ts";
import { artifactRoute } from "../../src/source/server.ts";
import { ArtifactStore } from "../../src/source/store.ts";
import { keyOf } from "../runtime/cache.ts";
import { Controller } from "../runtime/controller.ts";
import type { Log } from "../runtime/log.ts";
import type { Resources } from "../runtime/resource-store.ts";
import { Catalog, type CatalogOptions } from "./artifact-index.ts";
import { bundleReconciler, type BundleSurroundings } from "./reconciler.ts";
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

export interface SourceSurroundings {
  bundles: Resources<Bundle>;
  stores: SecretStores;
  namedRevisions: CatalogOptions["namedRevisions"];
  allowLayouts: boolean;
  extraRoutes: Route[];
  log: Log;
  signal: AbortSignal;
}

export interface SourceService extends Artifacts {
  url: string;
  stop(): Promise<void>;
}

/** Reconciles Bundles and serves their artifacts: the same whether they come from a cluster or from a file. */
export async function startSourceService(
  settings: SourceSettings,
  surroundings: SourceSurroundings,
): Promise<SourceService> {
  const { bundles, stores, namedRevisions, allowLayouts, log, signal } = surroundings;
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
    essential: () => catalog.current(),
  });

  const url = settings.artifactUrl?.replace(/\/+$/, "") ?? server.url;
  const policy = { ...settings.policy, allowLayouts };
  const client = new OciClient(settings.limits, IMPATIENT, settings);
  const source = new Source({ client, store, policy, baseUrl: url });
  const requireFile: BundleSurroundings["requireFile"] = (bundle, artifact) =>
    catalog.requireFile(bundle, artifact);
  const controller = new Controller(bundleReconciler({ source, stores, policy, requireFile }), bundles, log);
  const catalog: Catalog = new Catalog({
    bundles: bundles.cache,
    store,
    policy,
    fetch: async (bundle, revision) =>
      source.fetchRevision(
        bundle,
        await readSecrets(bundle, stores, { dependOn: () => undefined }),
        revision,
        signal,
      ),
    namedRevisions,
    onMissing: (key) => controller.nudge(key, { unlessFailing: true }),
    retentionMs,
  });
  routes.push(
    artifactRoute((address) => catalog.open(address)),
    ...surroundings.extraRoutes,
  );
  if (webhook) hooks.push(webhookRoute(webhook.tokenFile, bundles.cache, (key) => controller.nudge(key)));

  for (const { type, changes } of [stores.secrets, stores.serviceAccounts])
    controller.follow(type.kind, changes);
  controller.start();
  const sweeps = new SharedWork<void>();
  const sweep = (): void =>
    void sweeps.run("", () => catalog.sweep().catch(logFailure("cannot sweep the store")));
  const sweeper = setInterval(sweep, Math.min(retentionMs / 2, LONGEST_SWEEP_GAP_MS));
  log.info({ url, storageDir: folder, webhook: hookServer?.url }, "serving artifacts");

  const service: SourceService = {
    url,
    async resolve(bundle, revision, onRead) {
      const { namespace, generation } = bundle.metadata;
      const basis = [String(generation)];
      if (revision !== bundle.status?.artifact?.revision) {
        await readSecrets(bundle, stores, {
          dependOn(kind, name) {
            onRead(kind, name);
            const { changes } = kind === stores.secrets.type.kind ? stores.secrets : stores.serviceAccounts;
            basis.push(changes.get(keyOf({ namespace, name }))?.metadata.resourceVersion ?? "");
          },
        });
      }
      return catalog.resolve(bundle, revision, basis.join());
    },
    async read({ metadata }, artifact) {
      const file = await catalog.open({ ...metadata, digest: artifact.digest });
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
  routes.push(revisionRoute(service, bundles.cache, namedRevisions));
  return service;
}
