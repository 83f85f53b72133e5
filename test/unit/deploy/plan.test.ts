import { describe, expect, it } from "vitest";
import { idKey, idOf } from "../../../schemas/external/object.ts";
import { unknownFailureId } from "../../../src/apply/health/prior-failures.ts";
import { entryId } from "../../../src/apply/inventory.ts";
import { fingerprintOf, ownerOf } from "../../../src/apply/ownership/owner.ts";
import { resolveObjects } from "../../../src/apply/resolve.ts";
import { Failure } from "../../../src/base/failure.ts";
import { planApply } from "../../../src/deploy/plan.ts";
import { ApiError } from "../../../src/kube/api-error.ts";
import { configMap, job, marked, namespace, widget, widgetCrd, workload } from "../../support/objects.ts";

const owner = ownerOf("team", "cni");
const annotationOf = ({ annotation }) => ({ [annotation.key]: annotation.value });
const apiError = (status) => new ApiError(new URL("https://cluster.example"), status, {});
const discovery = {
  find: async (apiVersion, kind) =>
    kind === "Widget"
      ? undefined
      : { apiVersion, kind, plural: `${kind}s`, namespaced: !/Namespace|Definition/.test(kind) },
};
const isHook = ({ metadata }) => metadata.annotations?.["helm.sh/hook"];

function desire(objects, options = {}) {
  const roles = objects.map((object) => (isHook(object) ? "hook" : "bundle"));
  return resolveObjects(objects, discovery, { roles, ...options });
}

/** The live object and the inventory entry that an apply of this object leaves. */
function applied({ id, type, object, hash }, { metadata, ...fields } = {}) {
  const live = { ...object, metadata: { ...object.metadata, uid: "1", annotations: annotationOf(owner) } };
  const { apiVersion, kind } = type;
  const entry = { apiVersion, kind, namespace: id.namespace, name: id.name, uid: "1", hash };
  return {
    live: { ...live, ...fields, metadata: { ...live.metadata, ...metadata } },
    entry: { ...entry, fingerprint: fingerprintOf(live, owner) },
  };
}

function plan(desired, { live = [], entries = [], state = {}, failures = [], ...options } = {}) {
  const objects = new Map([...live.map((object) => [idKey(idOf(object)), object]), ...failures]);
  const get = (id) => entries.find((entry) => idKey(entryId(entry)) === idKey(id));
  const inventory = Object.freeze({ state: Object.freeze(state), entries: entries.map(Object.freeze), get });
  return planApply(desired, { objects, lacksKubernetesService: false }, inventory, { owner, ...options });
}

const names = (items) => items.map((item) => item.name ?? item.id.name);

describe("the action for an object", () => {
  const expiring = job("a", { ttlSecondsAfterFinished: 1 });
  const ifAbsent = configMap("a", {}, marked("apply", "IfAbsent"));
  const complete = { status: { conditions: [{ type: "Complete", status: "True" }] } };
  const withMetadata = (metadata) => ({ metadata });
  const terminating = withMetadata({ deletionTimestamp: "2026-01-01T00:00:00Z" });
  const edited = withMetadata({ generation: 2 });
  const writtenBy = (manager) => withMetadata({ managedFields: [{ manager, fieldsV1: { "f:data": {} } }] });
  const ownedBy = (...owners) =>
    withMetadata({ annotations: Object.assign({}, ...owners.map(annotationOf)) });

  // `live` and `entry` are differences from an object that was applied with this content. Null means absent.
  it.each([
    ["that is new", { live: null, entry: null }, { action: "create", isApplied: false }],
    ["that is as it was applied", {}, { action: "keep", isApplied: true }],
    ["with new content", { entry: { hash: "old" } }, { action: "update", isApplied: false }],
    ["that someone has edited", { live: edited }, { action: "update", isApplied: true }],
    ["that someone has deleted", { live: null }, { action: "create", isApplied: true }],
    [
      "whose interrupted change was reverted",
      { entry: { next: "other" } },
      { action: "update", isApplied: true },
    ],
    ["that another tool has installed", { live: ownedBy(), entry: null }, { action: "adopt" }],
    ["of ours whose inventory is lost", { entry: null }, { action: "adopt" }],
    ["of another deployment", { live: ownedBy(ownerOf("team", "csi")), entry: null }, { action: "share" }],
    [
      "of the same instance with another inventory",
      { live: ownedBy(ownerOf("team", "cni", "other")), entry: null },
      { action: "conflict" },
    ],
    ["that is terminating", { live: terminating, entry: { hash: "old" } }, { action: "wait" }],
    ["that could not be read", { failure: apiError(500) }, { action: "read" }],
    ["marked IfAbsent that exists", { object: ifAbsent, entry: { hash: "old" } }, { action: "protect" }],
    ["marked IfAbsent that is absent", { object: ifAbsent, live: null, entry: null }, { action: "create" }],
    ["that a successor has written", { live: writtenBy("argo"), managers: ["argo"] }, { action: "handOver" }],
    [
      "that any other manager has written",
      { live: writtenBy("kubectl"), managers: ["argo"] },
      { action: "keep" },
    ],
    [
      "that was handed over",
      { entry: { handedOver: true, hash: undefined }, managers: ["argo"] },
      { action: "skip" },
    ],
    [
      "that was handed over and is desired again",
      { entry: { handedOver: true, hash: undefined } },
      { action: "update" },
    ],
    [
      "that is a Job which has just completed",
      { object: expiring, live: complete },
      { action: "update", completesJob: true },
    ],
    [
      "that is a completed Job which is gone",
      { object: expiring, live: null, entry: { completed: true } },
      { action: "skip" },
    ],
    [
      "that is a completed Job with new content",
      { object: expiring, live: null, entry: { completed: true, hash: "old" } },
      { action: "create" },
    ],
  ])("%s", async (_name, { object = configMap("a"), live = {}, entry = {}, failure, managers }, expected) => {
    const desired = await desire([object], { handOver: managers && { managers } });
    const before = applied(desired.objects[0], live ?? {});
    const { steps } = plan(desired, {
      live: live ? [before.live] : [],
      entries: entry ? [{ ...before.entry, ...entry }] : [],
      failures: failure ? [[idKey(desired.objects[0].id), failure]] : [],
    });
    expect(steps).toMatchObject([expected]);
  });
});

it("gives each object its wave and stage", async () => {
  const desired = await desire([
    workload("Deployment", "b"),
    configMap("c", {}, marked("wave", "2")),
    namespace("a"),
  ]);
  expect(plan(desired).steps.map(({ wave, stage }) => ({ wave, stage }))).toEqual([
    { wave: 0, stage: 3 },
    { wave: 2, stage: 2 },
    { wave: -Infinity, stage: 0 },
  ]);
});

it("lists new content in the inventory, and leaves the applied hash until it is written", async () => {
  const desired = await desire([configMap("new"), configMap("changed")]);
  const entries = [{ ...applied(desired.objects[1]).entry, hash: "old" }];
  const { inventory, unlisted } = plan(desired, { entries, state: { finished: "v1" } });
  expect(inventory.entries.map(({ name, hash, next }) => ({ name, hash, next }))).toEqual([
    { name: "new", hash: undefined, next: desired.objects[0].hash },
    { name: "changed", hash: "old", next: desired.objects[1].hash },
  ]);
  expect(inventory.state).toMatchObject({ input: desired.digest, finished: undefined });
  expect(names(unlisted)).toEqual(["new"]);
});

describe("pruning", () => {
  const hook = configMap("b", {}, { annotations: { "helm.sh/hook": "post-upgrade" } });
  it.each([
    [
      "takes what has left the bundle",
      [configMap("a")],
      {},
      { stale: ["b"], prune: "AfterHealthy", fullPrune: [] },
    ],
    ["needs approval if nothing is kept", [configMap("c")], {}, { stale: ["a", "b"], fullPrune: ["a", "b"] }],
    [
      "needs no approval under Never",
      [configMap("c")],
      { prune: "Never" },
      { prune: "Never", fullPrune: [] },
    ],
    ["spares an object that has become a hook", [configMap("a"), hook], {}, { stale: [] }],
  ])("%s", async (_name, objects, options, expected) => {
    const installed = await desire([configMap("a"), configMap("b")]);
    const entries = installed.objects.map((object) => applied(object).entry);
    const { stale, prune, fullPrune } = plan(await desire(objects), { entries, ...options });
    expect({ stale: names(stale), prune, fullPrune: names(fullPrune) }).toMatchObject(expected);
  });
});

describe("a chart's pre hooks", () => {
  const hookFor = (event) => job(event, {}, { annotations: { "helm.sh/hook": event } });
  const chart = async () => ({
    ...(await desire([configMap("a"), hookFor("pre-install"), hookFor("pre-upgrade")])),
    releaseName: "cni",
  });
  const ofRelease = (name) =>
    configMap("a", {}, { namespace: "default", annotations: { "meta.helm.sh/release-name": name } });
  const installed = { event: "install", number: 1, input: "old", done: ["pre", "post"], onDelete: [] };

  it.each([
    ["a first install", {}, ["pre-install"]],
    ["a release that helm has installed", { live: [ofRelease("cni")] }, ["pre-upgrade"]],
    ["an object of another Helm release", { live: [ofRelease("other")] }, ["pre-install"]],
    ["new content", { state: { hooks: installed } }, ["pre-upgrade"]],
    [
      "new content during the hooks of an install",
      { state: { hooks: { ...installed, done: [] } } },
      ["pre-install"],
    ],
  ])("for %s", async (_name, target, expected) => {
    expect(names(plan(await chart(), target).preHooks)).toEqual(expected);
  });

  it("do not run again for the same content", async () => {
    const hooks = { ...plan(await chart()).inventory.state.hooks, done: ["pre"] };
    expect(plan(await chart(), { state: { hooks } }).preHooks).toEqual([]);
  });

  it("are not guessed if the objects could not be read", async () => {
    const desired = await chart();
    const failures = [[idKey(desired.objects[0].id), apiError(500)]];
    expect(() => plan(desired, { failures })).toThrow("500");
  });
});

it.each([
  [["v1", "v2"], undefined],
  [["v2"], "StoredVersionDropped"],
])("with objects stored in v1, a CRD with the versions %j has the blocker %s", async (versions, reason) => {
  const live = [{ ...widgetCrd("x.io"), status: { storedVersions: ["v1"] } }];
  expect(plan(await desire([widgetCrd("x.io", { versions })]), { live }).blocker?.reason).toBe(reason);
});

it("notes the failures that came before new content, and keeps that note under the same content", async () => {
  const desired = await desire([job("a")]);
  const { live } = applied(desired.objects[0], {
    status: { conditions: [{ type: "Failed", status: "True" }] },
  });
  const noted = (input, more) =>
    plan(desired, { live: [live], state: { input }, ...more }).inventory.state.priorFailures;
  expect(noted("old")).toHaveLength(1);
  expect(noted(desired.digest)).toBeUndefined();
  expect(noted(desired.digest, { isNewInput: true })).toHaveLength(1);
});

it("does not blame new content for a failure of an object whose read timed out", async () => {
  const desired = await desire([widgetCrd("x.io"), widget("x.io", "w")]);
  const { id } = desired.objects[1];
  const failures = [[idKey(id), new Failure("ClusterUnreachable", "no answer")]];
  expect(plan(desired, { failures }).inventory.state.priorFailures).toEqual([unknownFailureId(id)]);
});
