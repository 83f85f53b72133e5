import { BUNDLE, type Bundle } from "../../schemas/api/bundle.ts";
import { Deadline } from "../base/concurrency.ts";
import { Failure } from "../base/failure.ts";
import { KubeApi, resourcePath } from "../kube/client.ts";
import type { ClusterConfig } from "../kube/config/cluster-config.ts";
import { SERVICE } from "../kube/resource-types.ts";
import { Connection } from "../kube/transport/connection.ts";
import { listAndWatch } from "../kube/watch.ts";
import { streamDownload } from "../net/download.ts";
import { describeNetworkError } from "../net/errors.ts";
import type { Backend } from "./backend.ts";

/**
 * How artifacts are downloaded. `auto` uses the API server's proxy if the URL names a Service and this process is not
 * in a pod.
 */
export type Via = "auto" | "direct" | "proxy";

const IDLE_TIMEOUT_MS = 90_000;

/** Returns the API server's proxy path for a URL of the form `SERVICE.NAMESPACE.svc…`, or undefined for other URLs. */
export function proxyPath(address: string): string | undefined {
  const { protocol, hostname, port, pathname } = new URL(address);
  const [, service, namespace] = /^([a-z0-9-]+)\.([a-z0-9-]+)\.svc(\.|$)/.exec(hostname) ?? [];
  const name = `${protocol}${service ?? ""}:${port || (protocol === "https:" ? 443 : 80)}`;
  return service && `${resourcePath(SERVICE, { namespace, name }, "proxy")}${pathname}`;
}

export function clusterBackend(config: ClusterConfig, namespace: string, via: Via): Backend {
  const connection = new Connection(config);
  const api = new KubeApi(connection);

  async function* throughProxy(url: string, signal: AbortSignal | undefined): AsyncGenerator<Uint8Array> {
    const path = proxyPath(url);
    if (!path)
      throw new Failure(
        "InvalidSpec",
        `${url} names no Service, so the API server cannot reach it; download it directly`,
        { permanent: true },
      );
    const deadline = new Deadline(IDLE_TIMEOUT_MS, signal);
    try {
      for await (const chunk of (await api.open({ path, accept: "*/*" }, deadline.signal)).body) {
        deadline.restart(IDLE_TIMEOUT_MS);
        yield chunk as Uint8Array;
      }
    } catch (error) {
      signal?.throwIfAborted();
      throw new Failure(
        "ArtifactUnavailable",
        `cannot download ${url} through the API server: ${describeNetworkError(error)}`,
        { cause: error },
      );
    } finally {
      deadline.release();
    }
  }

  return {
    observe: (name, observer, signal) =>
      listAndWatch(
        api.with({ signal }),
        { type: BUNDLE, namespace, fieldSelector: `metadata.name=${name}` },
        {
          onList: ([bundle]) => observer.onState(bundle as Bundle | undefined),
          onChange: (bundle, deleted) =>
            observer.onState(deleted ? undefined : (bundle as unknown as Bundle)),
          onError: (error) => observer.onError(error),
        },
      ),
    open({ url }, signal) {
      const isProxied =
        via === "auto"
          ? !process.env.KUBERNETES_SERVICE_HOST && proxyPath(url) !== undefined
          : via === "proxy";
      return isProxied ? throughProxy(url, signal) : streamDownload(url, signal);
    },
    close: () => connection.close(),
  };
}
