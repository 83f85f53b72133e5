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
import type { ArtifactReader } from "../source/artifact-reader.ts";
import { inThread } from "../worker/run.ts";

/** Counted in bytes of JSON; the parsed objects take a few times that. */
const CACHE_BYTES = 16 * 1024 * 1024;

/** Parsing more than this would hold up probes, Lease renewal and downloads. */
const THREAD_FROM_BYTES = 512 * 1024;

export interface RenderRequest {
  bundle: Bundle;
  artifact: Artifact;
  inputs: RenderInputs;
  /** Only for a bundle that holds a chart, so that no other rendering depends on it. */
  target?: ChartTarget | undefined;
}

/** Renders once per distinct input, however many clusters want the result. */
export class RenderCache {
  readonly #artifacts: ArtifactReader;
  readonly #limits: Limits;
  readonly #done = new LRUCache<string, SampledRendering>({ maxSize: CACHE_BYTES });
  readonly #usedBuiltIns = new LRUCache<string, string[]>({ max: 10_000 });
  readonly #charts = new LRUCache<string, boolean>({ max: 10_000 });
  readonly #running = new SingleFlight<SampledRendering>();
  /** Each takes much memory, but one slow chart must not hold up every other large bundle. */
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

  async of(job: RenderRequest): Promise<SampledRendering> {
    const { builtIns = {}, ...common } = job.inputs;
    // The UID keeps a Bundle from getting content that only another one's credentials could pull.
    const base = `${job.bundle.metadata.uid}/${job.artifact.digest}/${digestOf(toCanonicalJson([common, job.target]))}`;
    // Every cluster has a name of its own, so only the built-ins that a rendering used are part of its key.
    const keyFor = (names: string[]): string =>
      base + toCanonicalJson(names.map((name) => [name, builtIns[name] ?? null]));
    const start = (key: string): Promise<SampledRendering> =>
      this.#running.run(key, async () => {
        const rendering = await renderAndSample(() => this.renderUncached(job));
        const sizes = await mapYielding(rendering.objects, (object) => toJson(object).length);
        this.#usedBuiltIns.set(base, rendering.usedBuiltIns);
        this.#done.set(keyFor(rendering.usedBuiltIns), rendering, {
          size: Math.min(
            sizes.reduce((total, size) => total + size),
            CACHE_BYTES,
          ),
        });
        return rendering;
      });
    // Another cluster's first rendering may fail for want of a value that this one has.
    if (!this.#usedBuiltIns.has(base)) await start(base).catch(() => undefined);
    const used = this.#usedBuiltIns.get(base);
    return (used && this.#done.get(keyFor(used))) ?? start(keyFor(Object.keys(builtIns)));
  }

  /** Past the cache, for values that are one cluster's alone. */
  async renderUncached({ bundle, artifact, inputs, target }: RenderRequest): Promise<Rendering> {
    const tree = await this.files(bundle, artifact);
    try {
      const size = [...tree.values()].reduce((total, { data }) => total + data.length, 0);
      const args = [tree, inputs, this.#limits, target] as const;
      return await (size < THREAD_FROM_BYTES
        ? render(...args)
        : this.#threads.take(() => inThread("render", ...args)));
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
