import type { Bundle } from "../../schemas/api/bundle.ts";
import { SingleFlight } from "../../src/base/concurrency.ts";
import { messageOf } from "../../src/base/failure.ts";
import { listen, type ListenAddress, type Route } from "../../src/net/server.ts";
import type { ArtifactReader } from "../../src/source/artifact-reader.ts";
import { artifactRoute } from "../../src/source/server.ts";
import type { Log } from "../runtime/log.ts";
import type { ResourceStore } from "../runtime/resource-store.ts";
import type { ArtifactIndexDeps } from "./artifact-index.ts";
import { type FetcherSettings, openFetcher } from "./fetcher.ts";
import { revisionRoute } from "./remote-reader.ts";
import type { SecretStores } from "./secrets.ts";
import { setupBundleController } from "./setup.ts";
import { readWebhookToken, webhookRoute } from "./webhook.ts";

const LONGEST_GC_GAP_MS = 30_000;

export interface SourceSettings extends FetcherSettings {
  artifactAddr: ListenAddress;
  artifactUrl?: string | undefined;
  webhook?: { address: ListenAddress; tokenFile: string } | undefined;
}

export interface SourceServerDeps {
  bundles: ResourceStore<Bundle>;
  stores: SecretStores;
  referencedRevisions: ArtifactIndexDeps["referencedRevisions"];
  allowLayouts: boolean;
  extraRoutes?: Route[];
  log: Log;
  signal: AbortSignal;
}

export interface SourceServer {
  url: string;
  artifacts: ArtifactReader;
  stop(): Promise<void>;
}

/** Reconciles Bundles and serves their artifacts over HTTP. The Bundles may come from a cluster or from a file. */
export async function startSourceServer(
  settings: SourceSettings,
  deps: SourceServerDeps,
): Promise<SourceServer> {
  const { bundles, stores, referencedRevisions, allowLayouts, extraRoutes = [], log, signal } = deps;
  const { webhook } = settings;
  const logFailure =
    (message: string) =>
    (error: unknown): void =>
      log.warn({ error: messageOf(error) }, message);
  if (webhook) await readWebhookToken(webhook.tokenFile);
  // The servers listen first and get their routes later, because an artifact's URL holds the port.
  const routes: Route[] = [];
  const webhookRoutes: Route[] = [];
  const server = await listen(settings.artifactAddr, routes, logFailure("cannot serve a request"));
  const webhookServer =
    webhook && (await listen(webhook.address, webhookRoutes, logFailure("cannot answer a webhook")));
  const url = settings.artifactUrl?.replace(/\/+$/, "") ?? server.url;
  const fetcher = await openFetcher(settings, {
    bundles: bundles.cache,
    stores,
    referencedRevisions,
    allowLayouts,
    baseUrl: url,
    signal,
  });
  const controller = setupBundleController({ bundles, stores, fetcher, log });
  routes.push(
    artifactRoute((address) => fetcher.index.open(address)),
    ...extraRoutes,
    revisionRoute(fetcher, bundles.cache, referencedRevisions),
  );
  if (webhook)
    webhookRoutes.push(
      webhookRoute(webhook.tokenFile, bundles.cache, (key) => controller.enqueueUnlessThrottled(key)),
    );

  const collections = new SingleFlight<void>();
  const collectGarbage = (): Promise<void> =>
    fetcher.index.collectGarbage().catch(logFailure("cannot collect garbage in the artifact store"));
  const gapMs = Math.min(settings.retentionMs / 2, LONGEST_GC_GAP_MS);
  const timer = setInterval(() => void collections.run("", collectGarbage), gapMs);
  log.info({ url, storageDir: fetcher.storageDir, webhook: webhookServer?.url }, "serving artifacts");
  return {
    url,
    artifacts: fetcher,
    async stop() {
      clearInterval(timer);
      await Promise.all([controller.stop(), server.close(), webhookServer?.close()]);
      await fetcher.close();
    },
  };
}
