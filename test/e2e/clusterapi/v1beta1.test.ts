import { beforeAll, expect, it } from "vitest";
import { addMachine } from "../../support/cluster-api-double.ts";
import { useBed } from "../../support/files.ts";
import { addOn, Fleet } from "../../support/fleet.ts";
import { endJob, hookJob, jobOf, ownLeaseNamespace } from "../../support/machine-hooks.ts";
import { configMap } from "../../support/objects.ts";

const bed = useBed();
const fleet = new Fleet(bed);
beforeAll(() => fleet.start({ hasClusterApi: false }));

it("runs without Cluster API, notices when it is installed, and reads v1beta1", async () => {
  const set = await fleet.set({ Bundlefile: "kubernetes: 1.31.x", "a.yaml": addOn("app:1") });
  await set.reason("ClusterNotReady", "Cluster API is not installed");
  await fleet.installClusterApi("v1beta1");
  const cluster = await fleet.cluster(set.labels, { version: "v1.31.2" });
  await set.ready("1 cluster");
  expect(await cluster.image()).toBe("app:1");
});

it("holds v1beta1 Machines at their own conditions, and reports on a v1beta1 Cluster", async () => {
  await fleet.installClusterApi("v1beta1");
  await fleet.controller.daemon.stop();
  await fleet.startController(await ownLeaseNamespace(fleet));
  const set = await fleet.set([configMap("a"), hookJob("detach", "pre-terminate")], {
    lifecycle: { reportAvailability: true },
  });
  const cluster = await fleet.cluster(set.labels);
  const machine = await addMachine(fleet, cluster);
  await cluster.until("our condition", ({ status }) =>
    status.v1beta2?.conditions.some((each) => each.type + each.status === "AddonsReadyTrue"),
  );
  await machine.heldAt("pre-terminate");
  await machine.delete();
  await machine.setStatus({
    conditions: [
      {
        type: "PreTerminateDeleteHookSucceeded",
        status: "False",
        lastTransitionTime: "2026-01-01T00:00:00Z",
      },
    ],
  });
  await endJob(fleet, await jobOf(fleet, cluster, "detach"));
  await machine.heldAt();
});
