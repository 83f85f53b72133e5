import { dirname } from "node:path";
import { oneOffSettings } from "../../controller/bundle/fetcher.ts";
import { type FileRun, startFileRun } from "../../controller/offline/apply-file.ts";
import { ResourceFile } from "../../controller/offline/resource-file.ts";
import { keyOf } from "../../controller/runtime/cache.ts";
import { createLog } from "../../controller/runtime/log.ts";
import type { Reason } from "../../schemas/api/reasons.ts";
import { findCondition, type Resource } from "../../schemas/api/resource.ts";
import { sleep } from "../../src/base/concurrency.ts";
import { Failure } from "../../src/base/failure.ts";
import { loadKubeconfig } from "../../src/kube/config/load.ts";
import type { LimitFlags } from "../flags/arguments.ts";
import type { ClusterFlags } from "../flags/cluster.ts";
import { readFileArgument } from "../flags/input.ts";
import { type OutputFlags, printNote, printResult, printWarning } from "../output/print.ts";
import { Retries } from "./retries.ts";

export interface FileFlags extends ClusterFlags, LimitFlags, OutputFlags {
  allowLinkLocal?: boolean;
  force?: boolean;
  approve?: boolean;
}

const POLL_MS = 50;

/** Reconciles the resources in a file until every deployment is Ready. Fails as soon as one cannot become Ready. */
export async function applyFile(filename: string, timeoutMs: number, flags: FileFlags): Promise<void> {
  const file = new ResourceFile(
    filename,
    await readFileArgument(filename, flags.limit),
    flags.namespace ?? "default",
    flags.limit,
  );
  const running = await startFileRun(file, {
    folder: dirname(filename),
    ownCluster: () => loadKubeconfig(flags),
    isClusterNamed: (flags.kubeconfig ?? flags.context) !== undefined,
    overrides: flags,
    settings: oneOffSettings({ limits: flags.limit, allowLinkLocal: flags.allowLinkLocal }, file.namespaces),
    log: createLog("error"),
  });
  file.describeLeftovers("apply -f").forEach(printWarning);
  try {
    await untilReady(running, timeoutMs);
  } finally {
    await running.stop();
  }
  const items = [...running.deployments.values()].map(({ metadata: { namespace, name }, spec, status }) => ({
    namespace,
    name,
    revision: status?.appliedRevision,
    suspended: spec.suspend ?? false,
  }));
  printResult(flags, { deployments: items }, () =>
    items.map(({ name, revision }) => `${name}: ${revision ?? "suspended"}`).join("\n"),
  );
}

async function untilReady({ bundles, deployments }: FileRun, timeoutMs: number): Promise<void> {
  const watched = new Map<string, { message: string; retries: Retries }>();
  const isSettled = (resource: Resource): boolean => {
    const { kind, metadata, spec, status } = resource;
    const ready = findCondition(status, "Ready");
    if (!ready || spec.suspend) return spec.suspend ?? false;
    const name = `${kind} ${keyOf(metadata)}`;
    const state = watched.get(name) ?? { message: "", retries: new Retries(timeoutMs) };
    if (state.message !== ready.message) printNote(`${name}: ${ready.message}`);
    watched.set(name, { ...state, message: ready.message });
    const isRetrying = findCondition(status, "Reconciling")?.reason === "ProgressingWithRetry";
    const isTerminal = findCondition(status, "Stalled") !== undefined || ready.reason === "ApprovalRequired";
    const failure = new Failure(ready.reason as Reason, `${name} is not Ready`, { permanent: isTerminal });
    if (isRetrying || isTerminal) state.retries.tolerate(failure);
    else if (ready.reason !== "BundleNotReady") state.retries.reset();
    return ready.status === "True";
  };
  const deadlock = new Retries(timeoutMs);
  for (;;) {
    const used = new Set(
      [...deployments.values()].map(({ metadata, spec }) =>
        keyOf({ ...metadata, name: spec.bundleRef.name }),
      ),
    );
    const resources: Resource[] = [
      ...[...bundles.values()].filter(({ metadata }) => used.has(keyOf(metadata))),
      ...deployments.values(),
    ];
    if (resources.map(isSettled).every(Boolean)) return;
    // When a wait ends, the status shows it only after the next reconcile. So a deadlock counts only if it lasts.
    if (isDeadlocked(resources))
      deadlock.tolerate(
        new Failure(
          "DependencyNotReady",
          "the remaining deployments wait for a Bundle or a dependency that will never become Ready",
        ),
      );
    else deadlock.reset();
    await sleep(POLL_MS, undefined);
  }
}

/**
 * Whether every resource that is not Ready waits for another one, such as a suspended Bundle or a dependency in a
 * version that is not installed.
 */
function isDeadlocked(resources: Resource[]): boolean {
  return resources.every(({ spec, status }) => {
    const reason = findCondition(status, "Ready")?.reason ?? "";
    return spec.suspend === true || ["Succeeded", "BundleNotReady", "DependencyNotReady"].includes(reason);
  });
}
