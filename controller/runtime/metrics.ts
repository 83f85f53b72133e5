import { collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import { REASONS } from "../../schemas/api/reasons.ts";
import { type Condition, findCondition, type Resource } from "../../schemas/api/resource.ts";
import { messageOf } from "../../src/base/failure.ts";
import {
  listen,
  type ListenAddress,
  NO_SNIFFING,
  rejectOtherMethods,
  type Route,
  sendText,
} from "../../src/net/server.ts";
import { awaitingShardReason } from "../../src/status/reports.ts";
import type { Log } from "./log.ts";

export interface MetricsSource {
  /** The name of the Lease that this replica competes for. */
  lease: string;
  isReady(): boolean;
  isLeading(): boolean;
  resources(): Iterable<Resource>;
}

export interface MetricsServer {
  onReconcile(kind: string, seconds: number): void;
  stop(): Promise<void>;
}

/** Serves probes and metrics. No label names a resource, so the number of series does not grow with the fleet. */
export async function startMetricsServer(
  address: ListenAddress,
  source: MetricsSource,
  log: Log,
): Promise<MetricsServer> {
  const registry = new Registry();
  const registers = [registry];
  collectDefaultMetrics({ register: registry });
  const durations = new Histogram({
    name: "kubebundle_reconcile_duration_seconds",
    help: "The duration of one reconcile of a resource.",
    labelNames: ["kind"],
    buckets: [0.01, 0.05, 0.25, 1, 5, 30, 120],
    registers,
  });
  const leader = new Gauge({
    name: "kubebundle_leader",
    help: "Whether this replica is the leader.",
    labelNames: ["lease"],
    registers,
  });
  const resources = new Gauge({
    name: "kubebundle_resources",
    help: "The number of resources, by their Ready condition.",
    labelNames: ["kind", "ready", "reason", "suspended"],
    registers,
  });
  const measure = (): Promise<string> => {
    leader.set({ lease: source.lease }, Number(source.isLeading()));
    resources.reset();
    for (const resource of source.resources()) {
      const { kind, spec, status } = resource;
      const { status: ready = "Unknown", reason = "Progressing" }: Partial<Condition> =
        awaitingShardReason(resource) ?? findCondition(status, "Ready") ?? {};
      // An external provisioner may write any reason, so unknown reasons share one label value.
      resources.inc({
        kind,
        ready,
        reason: Object.hasOwn(REASONS, reason) ? reason : "Other",
        suspended: String(spec.suspend === true),
      });
    }
    return registry.metrics();
  };

  const route: Route = async (request, response, path) => {
    if (!["/metrics", "/healthz", "/readyz"].includes(path)) return false;
    if (rejectOtherMethods(request, response, ["GET", "HEAD"])) return true;
    if (path === "/readyz" && !source.isReady()) return sendText(response, 503, "starting or stopping");
    if (path !== "/metrics") return sendText(response, 200, "ok");
    const text = await measure();
    response.writeHead(200, { ...NO_SNIFFING, "content-type": registry.contentType }).end(text);
    return true;
  };
  const server = await listen(address, [route], (error) =>
    log.warn({ error: messageOf(error) }, "cannot serve metrics"),
  );
  log.info({ url: server.url }, "serving metrics and probes");
  return { onReconcile: (kind, seconds) => durations.observe({ kind }, seconds), stop: () => server.close() };
}
