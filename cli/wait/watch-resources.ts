import { EventEmitter, once } from "node:events";
import { Cache, startInformer } from "../../controller/runtime/cache.ts";
import type { Log } from "../../controller/runtime/log.ts";
import { BUNDLE_DEPLOYMENT } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE_SET } from "../../schemas/api/bundle-set.ts";
import { BUNDLE } from "../../schemas/api/bundle.ts";
import { sleep } from "../../src/base/concurrency.ts";
import { Failure } from "../../src/base/failure.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import type { AnyResource } from "../../src/status/reports.ts";

export const KINDS = [BUNDLE, BUNDLE_SET, BUNDLE_DEPLOYMENT];

const DEBOUNCE_MS = 100;
const ignore = (): void => undefined;
const SILENT: Log = { debug: ignore, info: ignore, warn: ignore, error: ignore };

export interface Snapshot {
  resources: AnyResource[];
  /** The error of a failing watch. If it is set, the resources may be out of date. */
  watchError: string | undefined;
}

/**
 * Yields all Bundles, BundleSets and BundleDeployments, first immediately and then after each burst of changes, until
 * the timeout. Throws if the first list fails.
 */
export async function* watchResources(
  api: KubeApi,
  namespace: string | undefined,
  timeoutMs?: number,
): AsyncGenerator<Snapshot> {
  const end = new AbortController();
  const timer =
    timeoutMs === undefined ? undefined : setTimeout(() => end.abort(), Math.min(timeoutMs, 2 ** 31 - 1));
  const watching = new AbortController();
  const changes = new EventEmitter();
  const watchErrors = new Map<string, string>();
  let isListed = false;
  let count = 0;
  const caches = KINDS.map((type) => ({ type, cache: new Cache<AnyResource>() }));
  try {
    await new Promise((resolve, reject) => {
      const onWatchError = (kind: string, error: Failure | undefined): void => {
        if (error) watchErrors.set(kind, error.message);
        else watchErrors.delete(kind);
        if (isListed) changes.emit("change", ++count);
        else if (error)
          reject(
            hasStatus(error, 404)
              ? new Failure(
                  "KindNotServed",
                  `the cluster at ${api.server.host} does not have the kubebundle CRDs; check the context, or run bundle install --crds-only`,
                )
              : error,
          );
      };
      const watcher = api.with({ signal: watching.signal });
      void Promise.all(
        caches.map(({ type, cache }) =>
          startInformer(cache, watcher, { type, namespace }, SILENT, (error) =>
            onWatchError(type.kind, error),
          ),
        ),
      ).then(resolve);
    });
    isListed = true;
    for (const { cache } of caches) cache.onChange(() => changes.emit("change", ++count));
    do {
      const shown = count;
      yield {
        resources: caches.flatMap(({ cache }) => [...cache.values()]),
        watchError: [...watchErrors.values()][0],
      };
      if (shown === count) await once(changes, "change", { signal: end.signal }).catch(ignore);
      await sleep(DEBOUNCE_MS, undefined);
    } while (!end.signal.aborted);
  } finally {
    clearTimeout(timer);
    watching.abort();
  }
}
