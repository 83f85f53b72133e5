import { expect, it } from "vitest";
import { findCondition } from "../../../schemas/api/resource.ts";
import { useBed } from "../../support/files.ts";
import { addOn, Fleet, imagesOf } from "../../support/fleet.ts";
import { move } from "../../support/move.ts";
import { secret } from "../../support/objects.ts";
import { Handle } from "../../support/tenant.ts";

const bed = useBed();

it("survives clusterctl move in the middle of a rollout, with no write to any workload cluster", async () => {
  const source = await new Fleet(bed).start();
  const target = Object.assign(new Fleet(bed), { namespace: source.namespace });
  await target.startShared();
  const stages = [{ name: "canary", clusterSelector: { matchLabels: { canary: "yes" } }, soak: "1h" }];
  await source.put(secret("cloud", { A: "b" }));
  const set = await source.set(addOn("app:1"), {
    rollout: { stages },
    template: { variablesFrom: [{ secretRef: { name: "cloud" } }] },
  });
  const clusters = [await source.cluster({ ...set.labels, canary: "yes" }), await source.cluster(set.labels)];
  await set.ready("2 clusters");
  await set.ship(addOn("app:2"));
  const { message, status } = await set.reason("Progressing", "soaking");
  expect(status.leftBehindOnMove).toEqual(["Secret/cloud"]);
  await source.put(secret("cloud", { A: "b" }, { labels: { "clusterctl.cluster.x-k8s.io/move": "" } }));
  await set.until("nothing to be left behind", (resource) => !resource.status.leftBehindOnMove);
  const writes = () => source.writesTo(...clusters.map(({ name }) => name));
  const before = await writes();

  const moved = await move(source, target, clusters);
  expect(
    moved
      .map(({ kind }) => kind)
      .filter((kind) => /Bundle|ConfigMap/.test(kind))
      .sort(),
  ).toEqual(["Bundle", "BundleDeployment", "BundleDeployment", "BundleSet", "ConfigMap", "ConfigMap"]);
  const arrived = new Handle(target, set.type, set.name);
  await arrived.until("both clusters to report", (resource) => resource.status.clusters?.ready === 2);
  expect(findCondition((await arrived.reconcile()).status, "Ready").message).toBe(message);
  const names = async ({ management, namespace: name }) =>
    (await management.kubectl(["get", "kubebundle,configmaps", "-n", name, "-o", "name"]))
      .split("\n")
      .filter(Boolean);
  expect([await names(source), (await names(target)).length, await writes()]).toEqual([[], 6, before]);

  await arrived.patch({ spec: { rollout: { stages: [{ ...stages[0], soak: "100ms" }] } } });
  await arrived.ready("2 clusters");
  expect(await imagesOf(clusters)).toEqual(["app:2", "app:2"]);
});
