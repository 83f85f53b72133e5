import { expect, it } from "vitest";
import { findCondition } from "../../../schemas/api/resource.ts";
import { NEVER_READY } from "../../bed/nodes.ts";
import { until } from "../../bed/until.ts";
import { useBed } from "../../support/files.ts";
import { configMap, inNamespace, workload } from "../../support/objects.ts";
import { useTenant } from "../../support/tenant.ts";

const bed = useBed();
const tenant = useTenant(bed);

const agent = (name, image) => workload("DaemonSet", "agent", { namespace: name, image });

it("waits for a dependency's health and version, and wakes without an interval", async () => {
  const name = await tenant.workloadNamespace();
  const cni = (version, image) => ({ Bundlefile: `version: ${version}`, "agent.yaml": [agent(name, image)] });
  const [strict, eager] = inNamespace(name, [configMap("strict"), configMap("eager")]);
  const first = await tenant.addOn([strict], {
    dependsOn: [{ name: "cni", version: ">=3.30" }],
    timeout: "100ms",
  });
  const second = await tenant.addOn([eager], {
    dependsOn: [
      { name: "cni", until: "Applied" },
      { name: "absent", optional: true },
    ],
  });
  await first.reason("DependencyNotReady", "cni, which does not exist");

  const dependency = await tenant.addOn(cni("3.29.0", NEVER_READY), {}, "cni");
  await second.ready();
  await first.reason("DependencyNotReady", "is not Ready");
  await dependency.ship(cni("3.29.1"));
  await first.reason("DependencyNotReady", "runs 3.29.1, which does not match >=3.30");
  expect(await tenant.exist([strict])).toEqual([false]);
  await dependency.ship(cni("3.30.0"));
  await first.ready();
});

it("holds new input while a dependency is unhealthy, and goes on repairing the old", async () => {
  const name = await tenant.workloadNamespace();
  const version = (value) => configMap("settings", { value }, { namespace: name });
  const dependency = await tenant.addOn([agent(name)]);
  const addOn = await tenant.addOn([version("1")], { dependsOn: [{ name: dependency.name }] });
  await addOn.ready();
  await dependency.ship([agent(name, NEVER_READY)]);
  await dependency.reason("Progressing");
  expect(findCondition((await addOn.reconcile()).status, "Ready").status).toBe("True");

  await addOn.ship([version("2")]);
  await addOn.reason("DependencyNotReady");
  await tenant.remove(version("1"));
  expect((await until("the repair", () => tenant.live(version()))).data).toEqual({ value: "1" });
  await dependency.ship([agent(name)]);
  await addOn.ready();
  expect((await tenant.live(version())).data).toEqual({ value: "2" });
});

it("does not take a dependency's Ready for a changed ConfigMap that it has yet to apply", async () => {
  const name = await tenant.workloadNamespace();
  const spec = { variablesFrom: [{ configMapRef: { name } }], defaultNamespace: name };
  await tenant.put(configMap(name, { VALUE: "1" }));
  const dependency = await tenant.addOn([configMap("a", { value: "${VALUE}" })], spec);
  const addOn = await tenant.addOn([configMap("b", { value: "${VALUE}" })], {
    ...spec,
    dependsOn: [{ name: dependency.name }],
  });
  await addOn.ready();
  const pause = (value) =>
    dependency.patch({ metadata: { annotations: { "cluster.x-k8s.io/paused": value } } });
  await pause("");
  await tenant.put(configMap(name, { VALUE: "2" }));
  await addOn.reason("DependencyNotReady", "latest input");
  await pause(null);
  await addOn.ready();
});

it("reports a cycle, until it is broken", async () => {
  const name = await tenant.workloadNamespace();
  const [a, b] = await Promise.all(
    [
      ["a", "b"],
      ["b", "c"],
      ["c", "a"],
    ].map(([own, other]) =>
      tenant.addOn([configMap(own, {}, { namespace: name })], { dependsOn: [{ name: other }] }, own),
    ),
  );
  await a.reason("DependencyCycle", "a -> b -> c -> a");
  await b.patch({ spec: { dependsOn: null } });
  await a.ready();
});
