import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it, vi } from "vitest";
import { DEFAULT_LIMITS } from "../../../schemas/limits.ts";
import { render, renderAndSample } from "../../../src/render/render.ts";
import { enableThreads, inThread } from "../../../src/worker/run.ts";
import { ROOT } from "../../bed/programs.ts";
import { until } from "../../bed/until.ts";
import { toTree } from "../../support/files.ts";
import { configMap } from "../../support/objects.ts";

const CHART = toTree({ "Chart.yaml": "name: a\nversion: 1.0.0" });
const PLAIN = toTree({ "a.yaml": [configMap("a")] });
const CHART_AND_KUSTOMIZATION = toTree({
  "chart/Chart.yaml": "name: a\nversion: 1.0.0",
  "overlay/kustomization.yaml": "resources: [a.yaml]",
  "overlay/a.yaml": [configMap("a")],
});
// Longer than the test's own timeout, so that only an abort can end a program.
const LIMITS = { ...DEFAULT_LIMITS, buildTime: 3600 };
const REASON = new Error("shutting down");

const folder = mkdtempSync(join(tmpdir(), "kubebundle-abort-"));
const log = join(folder, "started");
let controller;

beforeAll(async () => {
  // Stands in for helm and kustomize: records its process id and temporary folder, and never exits.
  const program = join(folder, "program");
  writeFileSync(program, `#!/bin/sh\necho "$$ $HOME" >> '${log}'\nexec tail -f /dev/null\n`, { mode: 0o755 });
  vi.stubEnv("KUBEBUNDLE_HELM", program);
  vi.stubEnv("KUBEBUNDLE_KUSTOMIZE", program);
  const outfile = join(folder, "thread.cjs");
  await build({ entryPoints: [join(ROOT, "cli/thread.ts")], outfile, bundle: true, platform: "node" });
  enableThreads(pathToFileURL(outfile));
});
beforeEach(() => {
  controller = new AbortController();
  writeFileSync(log, "");
});
afterEach(() => {
  for (const { pid } of programs().filter(({ isRunning }) => isRunning)) process.kill(pid, "SIGKILL");
});
afterAll(() => {
  vi.unstubAllEnvs();
  rmSync(folder, { recursive: true });
});

function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

function programs() {
  return Array.from(readFileSync(log, "utf8").matchAll(/^(\d+) (.+)\n/gm), ([, pid, files]) => ({
    pid: Number(pid),
    isRunning: isRunning(Number(pid)),
    hasFiles: existsSync(files),
  }));
}

const untilStarted = (count) => until(`${count} programs`, () => programs().length === count);

describe.each([
  ["render", (tree, signal) => render(tree, {}, LIMITS, {}, signal)],
  ["render in a thread", (tree, signal) => inThread("render", tree, {}, LIMITS, undefined, signal)],
  ["lint in a thread", (tree, signal) => inThread("analyze", tree, LIMITS, true, signal)],
])("%s", (_name, run) => {
  it("kills helm and kustomize and removes their files before it rejects with the signal's reason", async () => {
    const running = run(CHART_AND_KUSTOMIZATION, controller.signal);
    await untilStarted(2);
    expect(programs()).toMatchObject(Array(2).fill({ isRunning: true, hasFiles: true }));
    controller.abort(REASON);
    await expect(running).rejects.toBe(REASON);
    expect(programs()).toMatchObject(Array(2).fill({ isRunning: false, hasFiles: false }));
  });

  it("rejects if the signal aborts before a program has started", async () => {
    const running = run(CHART, controller.signal);
    controller.abort(REASON);
    await expect(running).rejects.toBe(REASON);
    expect(programs().filter(({ isRunning, hasFiles }) => isRunning || hasFiles)).toEqual([]);
  });

  it("rejects if the signal is already aborted", async () => {
    await expect(run(PLAIN, AbortSignal.abort(REASON))).rejects.toBe(REASON);
  });

  it("returns its result if the signal does not abort", async () => {
    await expect(run(PLAIN, controller.signal)).resolves.toMatchObject({ warnings: [] });
  });
});

it("stops waiting for a process slot, and leaves other renderings running", async () => {
  const slots = Math.max(2, availableParallelism());
  const others = Array.from({ length: slots }, () => new AbortController());
  const settled = Promise.allSettled(others.map(({ signal }) => render(CHART, {}, LIMITS, {}, signal)));
  await untilStarted(slots);
  const listen = vi.spyOn(controller.signal, "addEventListener");
  const queued = render(CHART, {}, LIMITS, {}, controller.signal);
  await until("the rendering to wait for a slot", () => listen.mock.calls.length > 0);
  controller.abort(REASON);
  await expect(queued).rejects.toBe(REASON);
  expect(programs()).toMatchObject(Array(slots).fill({ isRunning: true }));
  for (const other of others) other.abort();
  await settled;
});

it.each([true, false])(
  "takes no more samples after an abort (the chart reads the clock: %s)",
  async (readsClock) => {
    const renderOnce = vi.fn(async () => {
      controller.abort(REASON);
      return { objects: [], releaseName: "a", chart: { readsClock, passwords: [] } };
    });
    await expect(renderAndSample(renderOnce, controller.signal)).rejects.toBe(REASON);
    expect(renderOnce).toHaveBeenCalledOnce();
  },
);
