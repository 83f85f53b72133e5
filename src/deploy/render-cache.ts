import { setMaxListeners } from "node:events";
import { LRUCache } from "lru-cache";
import type { Artifact, Bundle } from "../../schemas/api/bundle.ts";
import type { FileTree } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import { extractTarball } from "../archive/extract.ts";
import { mapYielding, Semaphore, SingleFlight } from "../base/concurrency.ts";
import { digestOf } from "../base/digest.ts";
import { Failure } from "../base/failure.ts";
import { toCanonicalJson, toJson } from "../base/json.ts";
import { classify, holdsChart } from "../manifest/classify.ts";
import type { ChartTarget } from "../render/helm/template.ts";
import { isReadByRender, type RenderInputs } from "../render/load.ts";
import { render, renderAndSample, type Rendering, type SampledRendering } from "../render/render.ts";
import { type BundleSummary, summarizeBundle } from "../render/summary.ts";
import type { ArtifactReader } from "../source/artifact-reader.ts";
import { inThread } from "../worker/run.ts";

/** Counted in bytes of JSON; the parsed objects take a few times that. */
const CACHE_BYTES = 16 * 1024 * 1024;

/** Larger bundles are parsed in a worker thread, so that they do not delay probes, Lease renewal and downloads. */
const THREAD_FROM_BYTES = 512 * 1024;

export interface RenderRequest {
  bundle: Bundle;
  artifact: Artifact;
  inputs: RenderInputs;
  /** Set only for a bundle that contains a chart, so that other renderings do not depend on the target. */
  target?: ChartTarget | undefined;
}

/** Caches one kind of result for each distinct input. Concurrent requests for the same input share one computation. */
class ResultCache<Result extends { usedBuiltIns: string[] }> {
  readonly #results = new LRUCache<string, Result>({ maxSize: CACHE_BYTES });
  readonly #usedBuiltIns = new LRUCache<string, string[]>({ max: 10_000 });
  readonly #running = new Map<string, { result: Promise<Result>; abort: AbortController; callers: number }>();
  readonly #sizeOf: (result: Result) => Promise<number>;

  constructor(sizeOf: (result: Result) => Promise<number>) {
    this.#sizeOf = sizeOf;
  }

  async get(
    request: RenderRequest,
    compute: (signal: AbortSignal) => Promise<Result>,
    signal: AbortSignal | undefined,
  ): Promise<Result> {
    const { builtIns = {}, ...common } = request.inputs;
    // The UID keeps a Bundle from getting content that only another Bundle's credentials could pull.
    const base = `${request.bundle.metadata.uid}/${request.artifact.digest}/${digestOf(toCanonicalJson([common, request.target]))}`;
    // Every cluster has a different name, so the key includes only the built-in variables that the result used.
    const keyFor = (names: string[]): string =>
      base + toCanonicalJson(names.map((name) => [name, builtIns[name] ?? null]));
    const start = (key: string): Promise<Result> =>
      this.#share(key, signal, async (shared) => {
        const result = await compute(shared);
        const size = Math.min(await this.#sizeOf(result), CACHE_BYTES);
        this.#usedBuiltIns.set(base, result.usedBuiltIns);
        this.#results.set(keyFor(result.usedBuiltIns), result, { size });
        return result;
      });
    // Another cluster's first attempt may fail because it lacks a value that this cluster has.
    if (!this.#usedBuiltIns.has(base)) await start(base).catch(() => undefined);
    const used = this.#usedBuiltIns.get(base);
    return (used && this.#results.get(keyFor(used))) ?? start(keyFor(Object.keys(builtIns)));
  }

  /** The work is aborted only when every caller that waits for it has aborted. */
  async #share(
    key: string,
    signal: AbortSignal | undefined,
    work: (signal: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    signal?.throwIfAborted();
    const abort = new AbortController();
    setMaxListeners(0, abort.signal);
    const run = this.#running.get(key) ?? { result: work(abort.signal), abort, callers: 0 };
    this.#running.set(key, run);
    run.callers++;
    const forget = (): void => {
      if (this.#running.get(key) === run) this.#running.delete(key);
    };
    const leave = (): void => {
      if (--run.callers > 0) return;
      forget();
      run.abort.abort(signal?.reason);
    };
    signal?.addEventListener("abort", leave);
    try {
      return await run.result;
    } finally {
      signal?.removeEventListener("abort", leave);
      forget();
    }
  }
}

/** Renders once for each distinct input, and shares the result between clusters. */
export class RenderCache {
  readonly #artifacts: ArtifactReader;
  readonly #limits: Limits;
  readonly #renderings = new ResultCache<SampledRendering>(async ({ objects }) =>
    (await mapYielding(objects, (object) => toJson(object).length)).reduce((total, size) => total + size),
  );
  readonly #summaries = new ResultCache<BundleSummary>((summary) => Promise.resolve(toJson(summary).length));
  readonly #charts = new LRUCache<string, boolean>({ max: 10_000 });
  /** Each thread uses a lot of memory, but one slow chart must not block every other large bundle. */
  readonly #threads = new Semaphore(2);
  readonly #reads = new SingleFlight<FileTree>();

  constructor(artifacts: ArtifactReader, limits: Limits) {
    this.#artifacts = artifacts;
    this.#limits = limits;
  }

  async holdsChart(bundle: Bundle, artifact: Artifact): Promise<boolean> {
    const holds = this.#charts.get(artifact.digest) ?? holdsChart(await this.files(bundle, artifact));
    this.#charts.set(artifact.digest, holds);
    return holds;
  }

  render(request: RenderRequest, signal?: AbortSignal): Promise<SampledRendering> {
    const compute = (shared: AbortSignal): Promise<SampledRendering> =>
      renderAndSample(() => this.renderUncached(request, shared), shared);
    return this.#renderings.get(request, compute, signal);
  }

  summarize(request: RenderRequest): Promise<BundleSummary> {
    const compute = async (): Promise<BundleSummary> => {
      const args = [
        await this.files(request.bundle, request.artifact),
        request.inputs,
        this.#limits,
      ] as const;
      return isLarge(args[0])
        ? this.#threads.take(() => inThread("summarizeBundle", ...args))
        : summarizeBundle(...args);
    };
    return this.#summaries.get(request, compute, undefined);
  }

  /** Bypasses the cache, for generated values that belong to one cluster alone. */
  async renderUncached(
    { bundle, artifact, inputs, target }: RenderRequest,
    signal?: AbortSignal,
  ): Promise<Rendering> {
    const tree = await this.files(bundle, artifact);
    try {
      const args = [tree, inputs, this.#limits, target, signal] as const;
      return await (isLarge(tree) ? this.#threads.take(() => inThread("render", ...args)) : render(...args));
    } catch (error) {
      throw error instanceof Failure
        ? new Failure(
            error.reason,
            `revision ${artifact.revision} cannot be applied: ${error.message}`,
            error,
          )
        : error;
    }
  }

  files(bundle: Bundle, artifact: Artifact): Promise<FileTree> {
    const limits = this.#limits;
    return this.#reads.run(`${bundle.metadata.uid}/${artifact.digest}`, async () => {
      const tarball = await this.#artifacts.read(bundle, artifact);
      const manifests = await extractTarball(tarball, { limits, wanted: isReadByRender });
      return classify(manifests, limits).builds.length > 0 ? extractTarball(tarball, { limits }) : manifests;
    });
  }
}

function isLarge(tree: FileTree): boolean {
  return [...tree.values()].reduce((total, { data }) => total + data.length, 0) >= THREAD_FROM_BYTES;
}
