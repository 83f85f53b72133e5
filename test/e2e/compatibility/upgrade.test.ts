// Starts the current controller on what 4ecb465 stored. The tests run in order, and only the first group changes nothing.
import { beforeAll, describe, expect, it } from "vitest";
import { BUNDLE_DEPLOYMENT } from "../../../schemas/api/bundle-deployment.ts";
import { BUNDLE_SET } from "../../../schemas/api/bundle-set.ts";
import { BUNDLE } from "../../../schemas/api/bundle.ts";
import { findCondition } from "../../../schemas/api/resource.ts";
import { output } from "../../bed/processes.ts";
import { ROOT } from "../../bed/programs.ts";
import { HookCaller } from "../../support/cluster-api-double.ts";
import { useBed } from "../../support/files.ts";
import { Fleet } from "../../support/fleet.ts";
import { Handle } from "../../support/tenant.ts";
import { loadRecording, NAMESPACE, recording, scenario, sha256 } from "./recording.ts";

const APPS = "released-apps";
const ROLLOUT = "kubebundle.dev/rollout";

class RecordedFleet extends Fleet {
  namespace = NAMESPACE;

  async startController(...args) {
    await loadRecording(this);
    await super.startController(...args);
  }
}

const bed = useBed();
const fleet = new RecordedFleet(bed);
let caller;
beforeAll(async () => {
  caller = await HookCaller.start(bed);
  await fleet.startShared({ args: caller.flags });
});

const recorded = (kind) => recording.management.filter((object) => object.kind === kind);
const deployment = (name) => new Handle(fleet, BUNDLE_DEPLOYMENT, name);
const current = ({ apiVersion, kind, metadata }) =>
  fleet.management.get(apiVersion, kind, metadata.name, NAMESPACE);
const inApps = (kind, name) => fleet.workload.get("v1", kind, name, APPS);
const manualFlags = () => ["--name", "manual", "-n", APPS, "--kubeconfig", fleet.workload.kubeconfigPath];

/** The product's writes to the recorded namespaces and names, as `VERB RESOURCE/NAME`. */
async function writesTo(cluster) {
  return (await cluster.writes())
    .filter(({ user }) => user.username !== "admin")
    .filter(
      ({ objectRef = {} }) =>
        /(^|\.)released\b/.test(objectRef.name) || /^released\b/.test(objectRef.namespace),
    )
    .map(
      ({ verb, objectRef: { resource, name, subresource } }) =>
        `${verb} ${[resource, name, subresource].filter(Boolean).join("/")}`,
    );
}

/** Points a Bundle at its second version, and returns that revision. */
async function upgrade(name) {
  await new Handle(fleet, BUNDLE, name).patch({ spec: { ref: { tag: "2.0.0" } } });
  const { manifest } = recording.artifacts.find((other) => other.name === name && other.tag === "2.0.0");
  return `2.0.0@${sha256(manifest)}`;
}

describe("after it has reconciled every resource of 4ecb465, the controller", () => {
  beforeAll(async () => {
    // The second round shows what a set does about its deployments' new status, and they about the set's changes.
    for (const type of [BUNDLE, BUNDLE_DEPLOYMENT, BUNDLE_SET, BUNDLE_DEPLOYMENT, BUNDLE_SET])
      await Promise.all(
        recorded(type.kind).map(({ metadata }) => new Handle(fleet, type, metadata.name).reconcile()),
      );
  });

  it("has written nothing to the target, not even an inventory", async () => {
    expect(await writesTo(fleet.workload)).toEqual([]);
  });

  it("has made no release, and has created or deleted nothing but Events", async () => {
    const writes = await writesTo(fleet.management);
    expect(writes).toContain("patch bundlesets/storage/status");
    expect(writes.filter((line) => !/^patch bundle|^\w+ events/.test(line))).toEqual([]);
  });

  it("serves the same artifacts", async () => {
    for (const bundle of recorded("Bundle")) {
      const { revision, digest, size } = bundle.status.artifact;
      const { status } = await current(bundle);
      expect(status.artifact).toMatchObject({ revision, digest, size });
      expect(sha256(await (await fetch(status.artifact.url)).bytes())).toBe(digest);
    }
  });

  it("has kept each deployment Ready, with its spec, release and history", async () => {
    for (const before of recorded("BundleDeployment")) {
      const { metadata, spec, status } = await current(before);
      const { appliedRevision, history, conditions } = before.status;
      expect(spec).toEqual(before.spec);
      expect(metadata).toMatchObject({ generation: 1, annotations: before.metadata.annotations ?? {} });
      expect(status).toMatchObject({ appliedRevision, history });
      for (const { type, reason, lastTransitionTime } of conditions)
        expect(findCondition(status, type), metadata.name).toMatchObject({ reason, lastTransitionTime });
    }
  });

  it("has started no rollout, and still waits for the same approval", async () => {
    for (const before of recorded("BundleSet")) {
      const { metadata, status } = await current(before);
      const { release, stableRelease, clusters, pendingApprovals = [] } = before.status;
      expect(JSON.parse(metadata.annotations[ROLLOUT])).toEqual(
        JSON.parse(before.metadata.annotations[ROLLOUT]),
      );
      expect(status).toMatchObject({ release, stableRelease, clusters: { updated: clusters.updated } });
      expect(findCondition(status, "Ready").reason).toBe(findCondition(before.status, "Ready").reason);
      expect((status.pendingApprovals ?? []).map(({ id }) => id)).toEqual(
        pendingApprovals.map(({ id }) => id),
      );
    }
  });

  it("still holds the cluster's upgrade, since the same time", async () => {
    const cluster = recorded("Cluster").find(({ metadata }) => metadata.name === "released-west");
    const holdOn = ({ metadata }) => JSON.parse(metadata.annotations["hold.kubebundle.dev/network"]);
    const { message, ...hold } = holdOn(cluster);
    await caller.until("BeforeClusterUpgrade", cluster, "v1.35.0");
    expect(holdOn(await current(cluster))).toMatchObject(hold);
    const { status } = await new Handle(fleet, BUNDLE_SET, "network").get();
    expect(status.lifecycle.holds).toMatchObject([{ cluster: "released-west", since: hold.since }]);
  });
});

describe("from the state of 4ecb465", () => {
  it("an upgrade prunes what only the old inventory lists, and writes no other object", async () => {
    await deployment("agent").ready(await upgrade("agent"));
    const writes = await writesTo(fleet.workload);
    expect(writes.filter((line) => !line.includes("kubebundle.released.agent"))).toEqual([
      "delete configmaps/legacy",
    ]);
    expect(await inApps("ConfigMap", "legacy")).toBeUndefined();
  });

  it("a chart's upgrade keeps the generated password, and runs the hook as an upgrade", async () => {
    const password = recording.target.find(({ metadata }) => metadata.name === "database-password");
    await deployment("database").ready(await upgrade("database"));
    expect((await inApps("ConfigMap", "database-settings")).data.chart).toBe("2.0.0");
    expect((await inApps("Secret", "database-password")).data).toEqual(password.data);
    expect((await inApps("ConfigMap", "database-migration")).data).toEqual({ isUpgrade: "true" });
  });

  it("a finished InstallOnce deployment applies no new revision", async () => {
    await new Handle(fleet, BUNDLE, "bootstrap").ready(await upgrade("bootstrap"));
    await deployment("bootstrap").reconcile();
    expect((await inApps("ConfigMap", "bootstrap")).data).toEqual({ version: "1" });
  });

  it("the recorded approval id completes the rollout", async () => {
    const { status } = recorded("BundleSet").find(({ metadata }) => metadata.name === "storage");
    const set = new Handle(fleet, BUNDLE_SET, "storage");
    await set.patch({
      metadata: { annotations: { "kubebundle.dev/approved": status.pendingApprovals[0].id } },
    });
    expect((await set.ready()).status.stableRelease).toBe(status.release);
    const { spec } = await fleet.workload.get("apps/v1", "DaemonSet", "storage", "released-west");
    expect(spec.template.spec.containers[0].image).toBe("registry.example/storage:2");
  });

  it("bundle apply finds its instance unchanged, and bundle delete removes it", async () => {
    const applied = await bed.json(["apply", `${fleet.url("manual")}:1.0.0`, ...manualFlags()]);
    expect(applied.changes).toEqual([]);
    const deleted = await bed.json(["delete", ...manualFlags()]);
    expect(deleted.changes).toMatchObject([{ name: "manual", action: "deleted" }]);
  });

  it("an uninstall removes every object and inventory, and a shared object only with its last owner", async () => {
    const uninstall = async (name) => {
      await deployment(name).delete();
      await deployment(name).gone();
      expect(await fleet.inventory(name)).toBeUndefined();
    };
    await uninstall("exporter");
    expect(await inApps("ConfigMap", "shared")).toBeDefined();
    await Promise.all([uninstall("agent"), uninstall("database")]);
    expect(await writesTo(fleet.workload)).toContain("patch configmaps/database-backup");

    const { entries } = recording.target.find(({ inventory }) => inventory?.holder === "agent").inventory;
    for (const { apiVersion, kind, name, namespace } of entries)
      expect(await fleet.workload.get(apiVersion, kind, name, namespace), name).toBeUndefined();
    expect(await inApps("Secret", "database-password")).toBeUndefined();
  });
});

it("packs each folder to the digest that 4ecb465 pushed", async () => {
  const script = `
    import { pack } from "kubebundle";
    for (const folder of process.argv.slice(1)) console.log((await pack(folder)).digest);`;
  const folders = recording.artifacts.map(({ name, tag }) => bed.files(scenario.artifacts[`${name}:${tag}`]));
  const printed = await output(process.execPath, ["--input-type=module", "-e", script, ...folders], {
    cwd: ROOT,
    env: bed.env,
  });
  expect(printed.trim().split("\n")).toEqual(recording.artifacts.map(({ manifest }) => sha256(manifest)));
});
