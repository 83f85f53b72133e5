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
  /** The default is the kubeconfig's, or the pod's. */
  namespace?: string | undefined;
  /** The address of a `bundle serve`, in place of a cluster. */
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
  /** Hears why there is nothing to give yet, each time that the cause changes. */
  onWaiting?: ((why: string) => void) | undefined;
}

export interface Revision {
  artifact: Artifact;
  files: FileTree;
}

export interface BundleClient {
  /** The artifact, once the Bundle is Ready for its present spec. */
  waitForReady(name: string, options?: WaitOptions): Promise<Artifact>;
  /** An artifact's files, checked against its digest. */
  download(artifact: Artifact, options?: Cancellable): Promise<FileTree>;
  /** Waits, downloads, and makes a folder hold exactly the files. `force` also replaces files that it did not write. */
  fetch(
    name: string,
    folder: string,
    options?: WaitOptions & { force?: boolean | undefined },
  ): Promise<Artifact>;
  /** The present revision and each later one, through any outage, until the signal aborts. A slow reader gets the newest. */
  follow(name: string, options?: Omit<WaitOptions, "timeoutMs">): AsyncIterable<Revision>;
  close(): void;
}

export async function connect(options: ConnectOptions = {}): Promise<BundleClient> {
  const { from, namespace, via = "auto" } = options;
  const limits = { ...DEFAULT_LIMITS, ...options.limits };
  if (from) return new Client(serveBackend(from, namespace), limits);
  const access = await loadKubeconfig(options);
  return new Client(clusterBackend(access, namespace ?? access.namespace, via), limits);
}

const DEFAULT_TIMEOUT_MS = 5 * 60_000;

/** The artifact, or why it is not to be used yet. */
function offerOf(bundle: Bundle | undefined): Artifact | string {
  if (!bundle) return "it does not exist";
  const ready = findCondition(bundle.status, "Ready");
  if (!ready || bundle.status?.observedGeneration !== bundle.metadata.generation)
    return "no controller has seen its present spec";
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
  readonly #feed: Backend;
  readonly #limits: Limits;
  readonly #open = new Set<AbortController>();

  constructor(feed: Backend, limits: Limits) {
    this.#feed = feed;
    this.#limits = limits;
  }

  waitForReady(name: string, options: WaitOptions = {}): Promise<Artifact> {
    return this.#first(name, options, (artifact) => Promise.resolve(artifact));
  }

  async download(artifact: Artifact, { signal }: Cancellable = {}): Promise<FileTree> {
    checkLimit(this.#limits, "download", artifact.size, artifact.url);
    return extractTarball(await readVerified(this.#feed.open(artifact, signal), artifact, artifact.url), {
      limits: this.#limits,
    });
  }

  async fetch(
    name: string,
    folder: string,
    options: WaitOptions & { force?: boolean | undefined } = {},
  ): Promise<Artifact> {
    const { artifact, files } = await this.#first(name, options, (offered, signal) =>
      this.#revision(offered, signal),
    );
    await writeToFolder(folder, files, options.force ?? false);
    return artifact;
  }

  follow(name: string, options: Omit<WaitOptions, "timeoutMs"> = {}): AsyncIterable<Revision> {
    return this.#each(name, options, (artifact, signal) => this.#revision(artifact, signal));
  }

  close(): void {
    for (const end of this.#open) end.abort();
    this.#feed.close();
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
    let last = "no answer came";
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

  /** Uses each new artifact once, trying again for as long as it is the one on offer. */
  async *#each<T>(
    name: string,
    { signal, onWaiting }: Omit<WaitOptions, "timeoutMs">,
    use: (artifact: Artifact, signal: AbortSignal) => Promise<T>,
  ): AsyncGenerator<T> {
    if (!ObjectName.safeParse(name).success)
      throw new Failure("InvalidSpec", `${JSON.stringify(name)} is not the name of a Bundle`);
    const end = new AbortController();
    const stop = (): void => end.abort();
    const state: { offer?: Artifact | string | Error; wake?: () => void; said?: string } = {};
    const offer = (next: Artifact | string | Error): void => {
      state.offer = next;
      state.wake?.();
    };
    const say = (why: string): void => (why === state.said ? undefined : onWaiting?.((state.said = why)));
    if (signal?.aborted) return;
    this.#open.add(end);
    signal?.addEventListener("abort", stop);
    void this.#feed
      .observe(name, { onState: (bundle) => offer(offerOf(bundle)), onError: offer }, end.signal)
      .then(() => state.wake?.());

    try {
      for (let [used, failures] = ["", 0]; !end.signal.aborted;) {
        const current = state.offer;
        if (current instanceof Error && isTerminal(current)) throw current;
        if (current instanceof Error || typeof current === "string")
          say(current instanceof Error ? current.message : current);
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
          [used, failures] = [current.revision + current.digest, 0];
          yield result.value;
        } else if (!(end.signal.aborted as boolean)) {
          if (isTerminal(result.error)) throw result.error;
          say((result.error as Error).message);
          await sleep(backoffMs(++failures, 250, 10_000), end.signal).catch(() => undefined);
        }
      }
    } finally {
      stop();
      this.#open.delete(end);
      signal?.removeEventListener("abort", stop);
    }
  }
}
