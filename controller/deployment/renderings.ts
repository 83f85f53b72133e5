import { LRUCache } from "lru-cache";
import type { Artifact, Bundle } from "../../schemas/bundle.ts";
import type { Limits } from "../../schemas/limits.ts";
import { extractTarball } from "../../src/archive/extract.ts";
import { Failure } from "../../src/failure.ts";
import { digestOf } from "../../src/digest.ts";
import { toCanonicalJson } from "../../src/json.ts";
import { isReadByRender, type RenderInputs } from "../../src/render/survey.ts";
import { render, type Rendering } from "../../src/render/render.ts";
import { SharedWork } from "../../src/waiting.ts";
import type { Artifacts } from "../runtime/artifacts.ts";

/** Counted in bytes of source text; the parsed objects take a few times that. */
const CACHE_BYTES = 16 * 1024 * 1024;

/** Renders once per distinct input, however many clusters want the result. */
export class Renderings {
  readonly #artifacts: Artifacts;
  readonly #limits: Limits;
  readonly #done = new LRUCache<string, Rendering>({ maxSize: CACHE_BYTES });
  readonly #usedBuiltIns = new LRUCache<string, string[]>({ max: 10_000 });
  readonly #running = new SharedWork<Rendering>();

  constructor(artifacts: Artifacts, limits: Limits) {
    this.#artifacts = artifacts;
    this.#limits = limits;
  }

  async of(bundle: Bundle, artifact: Artifact, inputs: RenderInputs): Promise<Rendering> {
    const { builtIns = {}, ...common } = inputs;
    // The UID keeps a Bundle from getting content that only another one's credentials could pull.
    const base = `${bundle.metadata.uid}/${artifact.digest}/${digestOf(toCanonicalJson(common))}`;
    // Every cluster has a name of its own, so only the built-ins that a rendering used are part of its key.
    const keyFor = (names: string[]): string =>
      base + toCanonicalJson(names.map((name) => [name, builtIns[name] ?? null]));
    const start = (key: string): Promise<Rendering> =>
      this.#running.run(key, async () => {
        const { rendering, size } = await this.#render(bundle, artifact, inputs);
        this.#usedBuiltIns.set(base, rendering.usedBuiltIns);
        this.#done.set(keyFor(rendering.usedBuiltIns), rendering, { size: Math.min(size, CACHE_BYTES) });
        return rendering;
      });
    // Another cluster's first rendering may fail for want of a value that this one has.
    if (!this.#usedBuiltIns.has(base)) await start(base).catch(() => undefined);
    return this.#done.get(keyFor(this.#usedBuiltIns.get(base) ?? [])) ?? start(keyFor(Object.keys(builtIns)));
  }

  async #render(
    bundle: Bundle,
    artifact: Artifact,
    inputs: RenderInputs,
  ): Promise<{ rendering: Rendering; size: number }> {
    const tarball = await this.#artifacts.read(bundle, artifact);
    try {
      const tree = await extractTarball(tarball, { limits: this.#limits, wanted: isReadByRender });
      const rendering = await render(tree, inputs, this.#limits);
      const size = [...tree.values()].reduce((sum, { data }) => sum + data.length, 1);
      return { rendering, size };
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      throw new Failure(
        error.reason,
        `revision ${artifact.revision} cannot be applied: ${error.message}`,
        error,
      );
    }
  }
}
