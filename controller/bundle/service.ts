import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Artifact, Bundle } from "../../schemas/bundle.ts";
import type { Limits } from "../../schemas/limits.ts";
import { readVerified } from "../../src/digest.ts";
import { onDisk } from "../../src/disk.ts";
import { Failure, messageOf } from "../../src/failure.ts";
import { listen, type ListenAddress, type Route } from "../../src/http-server.ts";
import { IMPATIENT, OciClient } from "../../src/oci/client.ts";
import { artifactRoute } from "../../src/source/server.ts";
import { Source } from "../../src/source/source.ts";
import { ArtifactStore } from "../../src/source/store.ts";
import { Controller } from "../runtime/controller.ts";
import type { Log } from "../runtime/log.ts";
import type { Resources } from "../runtime/resources.ts";
import { Catalog } from "./catalog.ts";
import { bundleReconciler } from "./reconciler.ts";

const GRACE_MS = 5 * 60_000;

export interface SourceSettings {
  /** Without it, a temporary folder that is removed on exit. */
  storageDir?: string | undefined;
  artifactAddr: ListenAddress;
  artifactUrl?: string | undefined;
  limits: Limits;
}

export interface SourceSurroundings {
  bundles: Resources<Bundle>;
  allowLayouts: boolean;
  extraRoutes: Route[];
  log: Log;
  signal: AbortSignal;
}

export interface SourceService {
  url: string;
  /** The bytes of an artifact, checked against its digest. */
  read(bundle: Bundle, artifact: Artifact): Promise<Uint8Array>;
  stop(): Promise<void>;
}

/** Reconciles Bundles and serves their artifacts: the same whether they come from a cluster or from a file. */
export async function startSourceService(
  settings: SourceSettings,
  surroundings: SourceSurroundings,
): Promise<SourceService> {
  const { bundles, allowLayouts, log, signal } = surroundings;
  const routes: Route[] = [];
  const server = await listen(settings.artifactAddr, routes, (error) =>
    log.warn({ error: messageOf(error) }, "cannot serve a request"),
  );
  const folder =
    settings.storageDir ??
    (await onDisk("make a temporary folder", () => mkdtemp(join(tmpdir(), "kubebundle-"))));
  const store = await ArtifactStore.open(folder);

  const url = settings.artifactUrl?.replace(/\/+$/, "") ?? server.url;
  const client = new OciClient(settings.limits, IMPATIENT);
  const source = new Source({ client, store, baseUrl: url, allowLayouts });
  const catalog = new Catalog({ bundles: bundles.cache, source, store, graceMs: GRACE_MS, signal });
  routes.push(
    artifactRoute((address) => catalog.open(address)),
    ...surroundings.extraRoutes,
  );

  const controller = new Controller(bundleReconciler(source), bundles, log);
  controller.start();
  const sweeper = setInterval(() => {
    catalog
      .sweep()
      .catch((error: unknown) => log.warn({ error: messageOf(error) }, "cannot sweep the store"));
  }, GRACE_MS / 5);
  log.info({ url, storageDir: folder }, "serving artifacts");

  return {
    url,
    async read({ metadata }, artifact) {
      const file = await catalog.open({ ...metadata, digest: artifact.digest });
      if (!file)
        throw new Failure("ArtifactUnavailable", `revision ${artifact.revision} is no longer served`);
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
      await Promise.all([controller.stop(), server.close()]);
      await client.close();
      if (!settings.storageDir) await rm(folder, { recursive: true, force: true });
    },
  };
}
