import { resolve } from "node:path";
import { BUNDLE, type Bundle } from "../../schemas/api/bundle.ts";
import { Failure } from "../../src/base/failure.ts";
import { SECRET, SERVICE_ACCOUNT } from "../../src/kube/resource-types.ts";
import { rejectOtherMethods, type Route, sendJson } from "../../src/net/server.ts";
import { type SourceSettings, startSourceServer } from "../bundle/server.ts";
import type { Running } from "../manager/manager.ts";
import type { Log } from "../runtime/log.ts";
import { MemoryResourceStore } from "../runtime/resource-store.ts";
import type { ResourceFile } from "./resource-file.ts";

/** Serves the Bundles of a file, with no cluster. Layout paths in it are relative to `folder`. */
export async function startServe(
  file: ResourceFile,
  folder: string,
  settings: SourceSettings,
  log: Log,
): Promise<Running & { url: string }> {
  const documents = file.take<Bundle>(BUNDLE).map((bundle) => resolveLayoutPath(folder, bundle));
  if (documents.length === 0) {
    throw new Failure(
      "InvalidSpec",
      `the file contains no document of kind ${BUNDLE.kind} and apiVersion ${BUNDLE.apiVersion}; add one`,
    );
  }
  const stores = { secrets: file.referenced(SECRET), serviceAccounts: file.referenced(SERVICE_ACCOUNT) };
  for (const warning of file.describeLeftovers("serve")) log.warn(warning);

  const bundles = new MemoryResourceStore(documents);
  const index: Route = (request, response, path) =>
    Promise.resolve(
      (path === "/" || path === "/index.json") &&
        (rejectOtherMethods(request, response, ["GET", "HEAD"]) ||
          sendJson(response, 200, {
            apiVersion: BUNDLE.apiVersion,
            kind: "BundleList",
            items: [...bundles.cache.values()],
          })),
    );
  const shutdown = new AbortController();
  const source = await startSourceServer(settings, {
    bundles,
    stores,
    referencedRevisions: () => new Set(),
    allowLayouts: true,
    extraRoutes: [index],
    log,
    signal: shutdown.signal,
  });
  return {
    url: source.url,
    async stop() {
      await source.stop();
      shutdown.abort();
    },
  };
}

export function resolveLayoutPath(folder: string, bundle: Bundle): Bundle {
  const url = bundle.spec.url.replace(
    /^oci-layout:(.*)/s,
    (_all, path: string) => `oci-layout:${resolve(folder, path)}`,
  );
  return { ...bundle, spec: { ...bundle.spec, url } };
}
