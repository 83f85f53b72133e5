import { expect, it, onTestFinished } from "vitest";
import { Controller } from "../../../controller/runtime/controller.ts";
import { MemoryResourceStore } from "../../../controller/runtime/resource-store.ts";
import { BUNDLE } from "../../../schemas/api/bundle.ts";
import { findCondition } from "../../../schemas/api/resource.ts";
import { ApiError } from "../../../src/kube/api-error.ts";
import { until } from "../../bed/until.ts";

it("retries a conflict on adding the finalizer, and reports nothing about it", async () => {
  const metadata = { namespace: "a", name: "b", uid: "1", generation: 1 };
  const spec = { url: "oci://registry.example/b", interval: "1h" };
  const resources = new MemoryResourceStore([{ ...BUNDLE, metadata, spec }]);
  const conflicts = [new ApiError(new URL("https://cluster.example"), 409, {})];
  const writeFinalizers = resources.writeFinalizers.bind(resources);
  resources.writeFinalizers = (...args) =>
    conflicts.length > 0 ? Promise.reject(conflicts.pop()) : writeFinalizers(...args);
  const reasons = [];
  resources.cache.onChange((_key, _before, { status }) => {
    if (status?.conditions) reasons.push(findCondition(status, "Ready").reason);
  });
  const warnings = [];
  const log = { debug() {}, info() {}, warn: (_fields, text) => warnings.push(text) };
  const reconcile = async (_resource, ctx) => {
    await ctx.ensureFinalizer();
    return { kind: "ready", message: "done" };
  };
  const controller = new Controller({ definition: BUNDLE, groupOf: () => "", reconcile }, resources, log);
  onTestFinished(() => controller.stop());
  controller.start();

  await until("Ready", () => reasons.includes("Succeeded"));
  expect({ reasons, warnings }).toEqual({ reasons: ["Succeeded"], warnings: [] });
});
