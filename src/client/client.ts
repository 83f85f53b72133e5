// This folder implements `kubebundle/client`, for programs that consume Bundles. `connect` selects a backend: a
// cluster or a `bundle serve`. The client watches a Bundle until it is Ready, downloads its artifact, verifies the
// digest and unpacks the files. `provision` builds an external provisioner on top of the client.
import type { Artifact, Bundle } from "../../schemas/api/bundle.ts";
import { findCondition, ObjectName } from "../../schemas/api/resource.ts";
import type { FileTree } from "../../schemas/file-tree.ts";
import { DEFAULT_LIMITS, type Limits } from "../../schemas/limits.ts";
import { writeToFolder } from "../archive/destination.ts";
import { extractTarball } from "../archive/extract.ts";
import { backoffMs, Deadline, sleep } from "../base/concurrency.ts";
import { readVerified } from "../base/digest.ts";
import { Failure } from "../base/failure.ts";
import { checkLimit } from "../base/limits.ts";
import { hasStatus } from "../kube/api-error.ts";
import { type KubeconfigChoice, loadKubeconfig } from "../kube/config/load.ts";
import type { Backend } from "./backend.ts";
import { clusterBackend, type Via } from "./cluster-backend.ts";
import { serveBackend } from "./serve-backend.ts";

export interface ConnectOptions extends KubeconfigChoice {
  /** The default is the namespace of the kubeconfig's context, or of the pod. */
  namespace?: string | undefined;
  /** The URL of a `bundle serve` to use instead of a cluster. */
  from?: string | undefined;
  via?: Via | undefined;
  limits?: Partial<Limits> | undefined;
}

export interface Cancellable {
  signal?: AbortSignal | undefined;
}

export interface WaitOptions extends Cancellable {
  /** The default is five minutes. */
  timeoutMs?: number | undefined;
  /** Called with the reason why no artifact is available yet, each time the reason changes. */
  onWaiting?: ((why: string) => void) | undefined;
}

export interface Revision {
  artifact: Artifact;
  files: FileTree;
}

export interface BundleClient {
  /** Waits until the Bundle is Ready for its current spec, and returns its artifact. */
  waitForReady(name: string, options?: WaitOptions): Promise<Artifact>;
  /** Downloads an artifact's files and verifies its digest. */
  download(artifact: Artifact, options?: Cancellable): Promise<FileTree>;
  /**
   * Waits for the Bundle, downloads it, and makes a folder hold exactly its files. `force` also replaces files that
   * kubebundle did not write.
   */
  fetch(
    name: string,
    folder: string,
    options?: WaitOptions & { force?: boolean | undefined },
  ): Promise<Artifact>;
  /**
   * Yields the current revision and each later one until the signal aborts, and retries during outages. A slow reader
   * skips to the newest revision.
   */
  follow(name: string, options?: Omit<WaitOptions, "timeoutMs">): AsyncIterable<Revision>;
  close(): void;
}

export async function connect(options: ConnectOptions = {}): Promise<BundleClient> {
  const { from, namespace, via = "auto" } = options;
  const limits = { ...DEFAULT_LIMITS, ...options.limits };
  if (from) return new Client(serveBackend(from, namespace), limits);
  const config = await loadKubeconfig(options);
  return new Client(clusterBackend(config, namespace ?? config.namespace, via), limits);
}

const DEFAULT_TIMEOUT_MS = 5 * 60_000;

/** Returns the Bundle's artifact, or the reason why it cannot be used yet. */
function readyArtifact(bundle: Bundle | undefined): Artifact | string {
  if (!bundle) return "it does not exist";
  const ready = findCondition(bundle.status, "Ready");
  if (!ready || bundle.status?.observedGeneration !== bundle.metadata.generation)
    return "no controller has seen its current spec";
  return (ready.status === "True" ? bundle.status?.artifact : undefined) ?? ready.message;
}

function isTerminal(error: unknown): boolean {
  return (
    !(error instanceof Failure) ||
    error.permanent ||
    hasStatus(error, 401, 403) ||
    hasStatus(error.cause, 401, 403)
  );
}

class Client implements BundleClient {
  readonly #backend: Backend;
  readonly #limits: Limits;
  readonly #watches = new Set<AbortController>();

  constructor(backend: Backend, limits: Limits) {
    this.#backend = backend;
    this.#limits = limits;
  }

  waitForReady(name: string, options: WaitOptions = {}): Promise<Artifact> {
    return this.#first(name, options, (artifact) => Promise.resolve(artifact));
  }

  async download(artifact: Artifact, { signal }: Cancellable = {}): Promise<FileTree> {
    checkLimit(this.#limits, "download", artifact.size, artifact.url);
    return extractTarball(await readVerified(this.#backend.open(artifact, signal), artifact, artifact.url), {
      limits: this.#limits,
    });
  }

  async fetch(
    name: string,
    folder: string,
    options: WaitOptions & { force?: boolean | undefined } = {},
  ): Promise<Artifact> {
    const { artifact, files } = await this.#first(name, options, (ready, signal) =>
      this.#revision(ready, signal),
    );
    await writeToFolder(folder, files, options.force ?? false);
    return artifact;
  }

  follow(name: string, options: Omit<WaitOptions, "timeoutMs"> = {}): AsyncIterable<Revision> {
    return this.#each(name, options, (artifact, signal) => this.#revision(artifact, signal));
  }

  close(): void {
    for (const end of this.#watches) end.abort();
    this.#backend.close();
  }

  async #revision(artifact: Artifact, signal: AbortSignal): Promise<Revision> {
    return { artifact, files: await this.download(artifact, { signal }) };
  }

  async #first<T>(
    name: string,
    options: WaitOptions,
    use: (artifact: Artifact, signal: AbortSignal) => Promise<T>,
  ): Promise<T> {
    const deadline = new Deadline(options.timeoutMs ?? DEFAULT_TIMEOUT_MS, options.signal);
    let last = "the server did not answer";
    const onWaiting = (why: string): void => {
      last = why;
      options.onWaiting?.(why);
    };
    try {
      for await (const result of this.#each(name, { signal: deadline.signal, onWaiting }, use)) return result;
    } finally {
      deadline.release();
    }
    options.signal?.throwIfAborted();
    throw new Failure("BundleNotReady", `gave up waiting for the Bundle ${name}: ${last}`);
  }

  /**
   * Calls `use` once for each new artifact. Retries a failed call while that artifact is still the Bundle's current
   * one.
   */
  async *#each<T>(
    name: string,
    { signal, onWaiting }: Omit<WaitOptions, "timeoutMs">,
    use: (artifact: Artifact, signal: AbortSignal) => Promise<T>,
  ): AsyncGenerator<T> {
    if (!ObjectName.safeParse(name).success)
      throw new Failure("InvalidSpec", `${JSON.stringify(name)} is not the name of a Bundle`);
    const end = new AbortController();
    const stop = (): void => end.abort();
    const state: { latest?: Artifact | string | Error; wake?: () => void; lastReason?: string } = {};
    const update = (next: Artifact | string | Error): void => {
      state.latest = next;
      state.wake?.();
    };
    const notifyWaiting = (why: string): void => {
      if (why === state.lastReason) return;
      state.lastReason = why;
      onWaiting?.(why);
    };
    if (signal?.aborted) return;
    this.#watches.add(end);
    signal?.addEventListener("abort", stop);
    void this.#backend
      .observe(name, { onState: (bundle) => update(readyArtifact(bundle)), onError: update }, end.signal)
      .then(() => state.wake?.());

    try {
      let used = "";
      let failures = 0;
      while (!end.signal.aborted) {
        const current = state.latest;
        if (current instanceof Error && isTerminal(current)) throw current;
        if (current instanceof Error || typeof current === "string")
          notifyWaiting(current instanceof Error ? current.message : current);
        if (
          typeof current !== "object" ||
          current instanceof Error ||
          current.revision + current.digest === used
        ) {
          await new Promise<void>((resolve) => (state.wake = resolve));
          continue;
        }
        const result = await use(current, end.signal).then(
          (value) => ({ value }),
          (error: unknown) => ({ error }),
        );
        if ("value" in result) {
          used = current.revision + current.digest;
          failures = 0;
          yield result.value;
        } else if (!(end.signal.aborted as boolean)) {
          if (isTerminal(result.error)) throw result.error;
          notifyWaiting((result.error as Error).message);
          failures++;
          await sleep(backoffMs(failures, 250, 10_000), end.signal).catch(() => undefined);
        }
      }
    } finally {
      stop();
      this.#watches.delete(end);
      signal?.removeEventListener("abort", stop);
    }
  }
}
