import type { Bundle } from "../../schemas/api/bundle.ts";
import { sleep } from "../base/concurrency.ts";
import { Failure } from "../base/failure.ts";
import { objectsAt, textAt, tryParseJson } from "../base/json.ts";
import { readAtMost } from "../base/limits.ts";
import { streamDownload } from "../net/download.ts";
import type { Backend } from "./backend.ts";

const MAX_INDEX_BYTES = 64 * 1024 * 1024;
const POLL_MS = 1000;

/**
 * Polls the index of a `bundle serve`. If no namespace is given, the Bundle's name must be unique across namespaces.
 */
export function serveBackend(server: string, namespace: string | undefined): Backend {
  const base = server.replace(/\/(index\.json)?$/, "");

  async function find(name: string, signal: AbortSignal): Promise<Bundle | undefined> {
    const index = tryParseJson((await readAtMost(streamDownload(`${base}/`, signal), MAX_INDEX_BYTES)) ?? "");
    if (textAt(index, "kind") !== "BundleList")
      throw new Failure(
        "InvalidSpec",
        `${base} does not answer like a bundle serve instance; check the address`,
        {
          permanent: true,
        },
      );
    const bundles = (objectsAt(index, "items") as unknown as Bundle[]).filter(
      ({ metadata }) => metadata.name === name && metadata.namespace === (namespace ?? metadata.namespace),
    );
    if (bundles.length > 1)
      throw new Failure(
        "InvalidSpec",
        `several namespaces have a Bundle named ${name}; specify the namespace`,
        {
          permanent: true,
        },
      );
    return bundles[0];
  }

  return {
    async observe(name, observer, signal) {
      while (!signal.aborted) {
        await find(name, signal).then(
          (bundle) => observer.onState(bundle),
          (error: unknown) => observer.onError(error as Error),
        );
        await sleep(POLL_MS, signal).catch(() => undefined);
      }
    },
    // Build the URL from our own base, because the server may not know the address at which this client reaches it.
    open: ({ path }, signal) => streamDownload(`${base}/${path}`, signal),
    close: () => undefined,
  };
}
