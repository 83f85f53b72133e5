import { beforeAll, describe, expect, it } from "vitest";
import { findCondition } from "../../../schemas/api/resource.ts";
import { CRD } from "../../../src/kube/resource-types.ts";
import { until } from "../../bed/until.ts";
import { useBed } from "../../support/files.ts";
import { addOn, Fleet } from "../../support/fleet.ts";
import { configMap } from "../../support/objects.ts";

const bed = useBed();
const fleet = new Fleet(bed);
beforeAll(() => fleet.start());

describe.concurrent("a field that the CRDs have and the controller does not know", () => {
  beforeAll(async () => {
    for (const plural of ["bundles", "bundledeployments", "bundlesets"]) {
      const path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/later";
      await fleet.management.api.patch(CRD, { name: `${plural}.kubebundle.dev` }, [
        { op: "add", path, value: { type: "string" } },
      ]);
    }
    // For a few seconds, a watch that was opened before a CRD changed drops the new field from what it delivers.
    await fleet.controller.daemon.stop();
    await fleet.startController();
  });
  const addField = (handle) =>
    until("the field to be kept", async () => (await handle.patch({ spec: { later: "x" } })).spec.later);

  it("holds a deployment's new input, but not its repair or its deletion", async () => {
    const settings = (value) => configMap("settings", { value }, { namespace });
    const namespace = await fleet.workloadNamespace();
    const lone = await fleet.addOn([settings("1")]);
    await lone.ready();
    await addField(lone);
    await lone.ship([settings("2")]);
    const { status } = await lone.reason("UnknownField", "spec.later.*upgrade the controller");
    expect(findCondition(status, "Stalled")).toBeUndefined();
    await fleet.remove(settings());
    expect((await until("the repair", () => fleet.live(settings()))).data.value).toBe("1");
    await lone.delete();
    await lone.gone();
    expect(await fleet.live(settings())).toBeUndefined();
  });

  it("holds a set's new release, but not a first install or its deletion", async () => {
    const set = await fleet.set(addOn("app:1"));
    const first = await fleet.cluster(set.labels);
    await set.ready("1 cluster");
    await addField(set);
    await fleet.push(set.name, addOn("app:2"));
    await set.bundle.reconcile();
    const second = await fleet.cluster(set.labels);
    await set.counts({ ready: 2 });
    await set.reason("UnknownField", "spec.later");
    expect([await first.image(), await second.image()]).toEqual(["app:1", "app:1"]);
    await set.delete();
    await set.gone();
    expect(await set.of(first).get()).toBeUndefined();
    expect(await first.image()).toBeUndefined();
  });

  it("keeps a Bundle's artifact in service, and fetches no new one", async () => {
    const revision = await fleet.push("later", addOn("app:1"));
    const bundle = await fleet.bundle("later");
    await bundle.ready();
    await addField(bundle);
    await fleet.push("later", addOn("app:2"));
    await bundle.reconcile();
    const { artifact } = (await bundle.reason("UnknownField")).status;
    expect([artifact.revision, (await fetch(artifact.url)).status]).toEqual([revision, 200]);
  });
});
