import { expect, it, vi } from "vitest";
import { DEFAULT_LIMITS } from "../../../schemas/limits.ts";
import { RenderCache } from "../../../src/deploy/render-cache.ts";
import { toTree } from "../../support/files.ts";
import { configMap } from "../../support/objects.ts";

const request = { bundle: { metadata: { uid: "1" } }, artifact: { digest: "a", revision: "v1" }, inputs: {} };

function newCache() {
  const cache = new RenderCache({}, DEFAULT_LIMITS);
  const files = vi.spyOn(cache, "files").mockResolvedValue(toTree({ "a.yaml": [configMap("a")] }));
  return { cache, files };
}

it("continues a shared rendering when only one of its callers aborts", async () => {
  const { cache, files } = newCache();
  const first = new AbortController();
  const renderings = [
    cache.render(request, first.signal),
    cache.render(request, new AbortController().signal),
  ];
  first.abort();
  expect((await Promise.all(renderings))[1].objects).toHaveLength(1);
  expect(files).toHaveBeenCalledTimes(1);
});

it("ends a rendering when its last caller aborts, and starts again for the next caller", async () => {
  const { cache, files } = newCache();
  const caller = new AbortController();
  const aborted = cache.render(request, caller.signal);
  caller.abort(new Error("the spec has changed"));
  await expect(aborted).rejects.toThrow("the spec has changed");
  expect((await cache.render(request)).objects).toHaveLength(1);
  expect(files).toHaveBeenCalledTimes(2);
});

it("parses a bundle once for all clusters whose names it does not use", async () => {
  const { cache, files } = newCache();
  for (const name of ["a", "b"])
    await cache.summarize({ ...request, inputs: { builtIns: { CLUSTER_NAME: name } } });
  expect(files).toHaveBeenCalledTimes(1);
});
