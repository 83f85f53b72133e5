import { expect, it } from "vitest";
import { CONFIG_MAP, SECRET } from "../../../src/kube/resource-types.ts";
import { listAll } from "../../../src/kube/watch.ts";
import { DAEMON_SET } from "../../bed/nodes.ts";
import { apiProxy } from "../../support/api-proxy.ts";
import { useBed } from "../../support/files.ts";
import { configMap, inNamespace, secret, workload } from "../../support/objects.ts";
import { useTenant } from "../../support/tenant.ts";

const bed = useBed();
const tenant = useTenant(bed);

it("leaves no orphan and deletes nothing wanted when it is killed after each write of an upgrade", async () => {
  const name = await tenant.workloadNamespace();
  const proxy = await apiProxy(bed, tenant.workload);
  await tenant.put(secret("proxied", { value: proxy.kubeconfig }));
  const version = (tag) =>
    inNamespace(name, [
      configMap("constant"),
      configMap("changing", { tag }),
      secret(`login-${tag}`, { tag }),
      workload("DaemonSet", `agent-${tag}`),
    ]);
  const addOn = await tenant.addOn(version("a"), {
    target: { kubeConfig: { secretRef: { name: "proxied" } } },
  });
  await addOn.ready();
  const present = async () => {
    const lists = [CONFIG_MAP, SECRET, DAEMON_SET].map((type) =>
      listAll(tenant.workload.api, { type, namespace: name }),
    );
    const items = (await Promise.all(lists)).flatMap(({ objects }) => objects);
    return new Map(items.map((item) => [item.metadata.name, item]));
  };
  const uids = (objects) => ["constant", "changing"].map((key) => objects.get(key).metadata.uid);
  const original = uids(await present());

  let running = "a";
  let steps = 0;
  for (let isKilled = true; isKilled;) {
    let writes = 0;
    const step = ++steps;
    isKilled = false;
    proxy.after = async ({ method }) => {
      if (method === "GET" || ++writes !== step) return false;
      await tenant.controller.daemon.stop("SIGKILL");
      return (isKilled = true);
    };
    const revision = await tenant.push(addOn.name, version(`half${step}`));
    await addOn.bundle.patch({ metadata: { annotations: { "reconcile.fluxcd.io/requestedAt": revision } } });
    await addOn.until(
      "the kill or the end",
      ({ status }) => isKilled || (status.history[0].revision === revision && status.history[0].healthy),
    );
    proxy.after = () => false;
    if (!isKilled) break;
    expect([...(await present()).keys()].some((key) => key.startsWith("agent-"))).toBe(true);

    // The half-applied revision is never finished: it is reverted, or overtaken by another.
    running = step % 2 ? running : `next${step}`;
    const wanted = await tenant.push(addOn.name, version(running));
    await tenant.startController();
    await addOn.bundle.reconcile();
    await addOn.reconcile();
    await addOn.ready(wanted);
    const objects = await present();
    expect([...objects.keys()].sort()).toEqual([
      `agent-${running}`,
      "changing",
      "constant",
      `login-${running}`,
    ]);
    expect([uids(objects), objects.get("changing").data.tag]).toEqual([original, running]);
    expect((await tenant.inventory(addOn.name)).entries).toHaveLength(4);
  }
  // Two inventory writes around three applies, and then two deletions with theirs.
  expect(steps).toBeGreaterThan(8);
});
