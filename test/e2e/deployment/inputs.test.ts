import { expect, it } from "vitest";
import { until } from "../../bed/until.ts";
import { useBed } from "../../support/files.ts";
import { configMap, inNamespace, secret, workload } from "../../support/objects.ts";
import { uniqueName, useTenant } from "../../support/tenant.ts";

const bed = useBed();
const tenant = useTenant(bed);
const dataBecomes = (object, data) =>
  until(JSON.stringify(data), async () => (expect((await tenant.live(object))?.data).toEqual(data), true));

it("takes variables from ConfigMaps and Secrets in order, copies Secrets, and acts on a change at once", async () => {
  const defaultNamespace = uniqueName("apps");
  await tenant.put(
    configMap("defaults", { A: "map", B: "map", C: "map", SPARE: "unused", "not.a-name": "" }),
  );
  await tenant.put(secret("cloud", { B: "secret", C: "secret" }));
  const addOn = await tenant.addOn([configMap("values", { all: "${A} ${B} ${C}" })], {
    defaultNamespace,
    createNamespace: true,
    variablesFrom: [
      { configMapRef: { name: "defaults" } },
      { secretRef: { name: "cloud" } },
      { configMapRef: { name: "late" }, optional: true },
    ],
    variables: [{ name: "C", value: "given" }],
    secrets: [{ from: "cloud", to: { name: "copy" } }],
  });
  expect((await addOn.ready("2 objects")).message).not.toContain("warning");
  const [values, copy] = inNamespace(defaultNamespace, [configMap("values"), secret("copy")]);
  await dataBecomes(values, { all: "map secret given" });

  await tenant.put(configMap("late", { A: "late" }));
  await tenant.put(secret("cloud", { B: "rotated", C: "secret" }));
  await dataBecomes(values, { all: "late rotated given" });
  await dataBecomes(copy, { B: btoa("rotated"), C: btoa("secret") });

  await tenant.management.kubectl(["delete", "secret", "-n", tenant.namespace, "cloud"]);
  await addOn.reason("SecretUnavailable", "cloud does not exist");
  expect(await tenant.live(copy)).toBeDefined();
  await addOn.delete();
  await addOn.gone();
  expect([
    await tenant.live(copy),
    (await tenant.workload.get("v1", "Namespace", defaultNamespace)).metadata.deletionTimestamp,
  ]).toEqual([undefined, undefined]);
});

it("adds inline objects, patches with variables, and then mirrors images", async () => {
  const defaultNamespace = await tenant.workloadNamespace();
  const container = {
    args: ["--helper-image=quay.io/a/helper:1"],
    env: [{ name: "RELATED_IMAGE_DB", value: "redis:7" }],
  };
  const addOn = await tenant.addOn([workload("DaemonSet", "agent", { container }), configMap("unwanted")], {
    defaultNamespace,
    variables: [{ name: "TAG", value: 2 }],
    objects: [configMap("inline", { tag: "${TAG}" })],
    patches: [
      {
        target: { kind: "DaemonSet" },
        patch:
          "- op: replace\n  path: /spec/template/spec/containers/0/image\n  value: quay.io/a/agent:${TAG}",
      },
      { patch: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: unwanted}\n$patch: delete" },
    ],
    imageMirrors: [
      { from: "quay.io", to: "mirror.site/quay" },
      { from: "docker.io", to: "mirror.site/hub" },
    ],
  });
  await addOn.ready("2 objects");
  const [agent, inline] = await Promise.all(
    inNamespace(defaultNamespace, [workload("DaemonSet", "agent"), configMap("inline")]).map((object) =>
      tenant.live(object),
    ),
  );
  expect([inline.data, agent.spec.template.spec.containers[0]]).toMatchObject([
    { tag: "2" },
    {
      image: "mirror.site/quay/a/agent:2",
      args: ["--helper-image=mirror.site/quay/a/helper:1"],
      env: [{ value: "mirror.site/hub/library/redis:7" }],
    },
  ]);
});

it("keeps a Secret's value out of the status, Events and log when the cluster quotes it", async () => {
  await tenant.put(secret("token", { TOKEN: "hunter2 is secret" }));
  const object = configMap(
    "a",
    {},
    { namespace: await tenant.workloadNamespace(), labels: { token: "${TOKEN}" } },
  );
  const addOn = await tenant.addOn([object], { variablesFrom: [{ secretRef: { name: "token" } }] });
  const failed = await addOn.reason("ApplyFailed", 'Invalid value: "\\*\\*\\*"');
  await addOn.event("ApplyFailed");
  expect(JSON.stringify([failed, await addOn.events(), tenant.controller.daemon.log])).not.toContain(
    "hunter2",
  );
  await addOn.delete();
});

it("repairs an edit and a deletion unasked, and says who made the edit", async () => {
  const name = await tenant.workloadNamespace();
  const [edited, deleted] = inNamespace(name, [configMap("edited"), configMap("deleted")]);
  const addOn = await tenant.addOn([edited, deleted]);
  await addOn.ready();
  await tenant.workload.apply({ ...edited, data: { key: "edited", added: "stays" } }, "someone");
  await dataBecomes(edited, { ...edited.data, added: "stays" });
  await addOn.event("DriftRepaired", `ConfigMap ${name}/edited .changed by someone`);
  await tenant.workload.api.delete(await tenant.workload.typeOf(deleted), deleted);
  await dataBecomes(deleted, deleted.data);
});

it("reports a fight with another controller", async () => {
  const object = configMap("fought", undefined, { namespace: await tenant.workloadNamespace() });
  const addOn = await tenant.addOn([object]);
  await addOn.ready();
  for (let round = 0; round < 5; round++) {
    await tenant.workload.apply({ ...object, data: { key: "theirs" } }, "rival");
    await dataBecomes(object, object.data);
  }
  expect(await addOn.event("DriftFight", "keeps being changed back by rival")).toMatchObject({
    type: "Warning",
  });
});
