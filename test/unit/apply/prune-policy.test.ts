import { expect, it } from "vitest";
import { ownerOf } from "../../../src/apply/ownership/owner.ts";
import { decidePrune } from "../../../src/apply/prune/policy.ts";

const owner = ownerOf("team", "cni");
const other = ownerOf("team", "csi");
const ownerAnnotation = ({ annotation }) => ({ [annotation.key]: annotation.value });
const ours = ownerAnnotation(owner);
const prune = (value) => ({ ...ours, "kubebundle.dev/prune": value });
const CRD = { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition" };

it.each([
  ["ours", {}, "delete"],
  ["without an owner annotation", { annotations: {} }, "forget"],
  [
    "owned by the same instance with another inventory",
    { annotations: ownerAnnotation(ownerOf("team", "cni", "other")) },
    "forget",
  ],
  ["shared", { annotations: { ...ours, ...ownerAnnotation(other) } }, "orphan"],
  [
    "desired by a waiting deployment",
    { annotations: { ...ours, [other.desiredHashKey]: "x" } },
    "orphanForWaiting",
  ],
  [
    "desired by a waiting deployment, and annotated Never",
    { annotations: { ...prune("Never"), [other.desiredHashKey]: "x" } },
    "orphan",
  ],
  [
    "orphaned while we were waiting to own it",
    { annotations: { [owner.desiredHashKey]: "x", "kubebundle.dev/passed-on": "true" } },
    "delete",
  ],
  [
    "orphaned while we desired it only as IfAbsent",
    { annotations: { [owner.desiredHashKey]: "as it is", "kubebundle.dev/passed-on": "true" } },
    "orphan",
  ],
  ["a PersistentVolume", { kind: "PersistentVolume" }, "orphan"],
  ["a copy with our annotation", { uid: "copy" }, "orphan"],
  [
    "recreated by us",
    { uid: "new", managedFields: [{ manager: owner.fieldManager, operation: "Apply" }] },
    "delete",
  ],
  ["desired under another API group", { uid: "desired" }, "forget"],
  ["annotated Never", { annotations: prune("Never") }, "orphan"],
  ["annotated with a misspelt value", { annotations: prune("nevr") }, "orphan"],
  [
    "a Namespace annotated Always that holds desired objects",
    { kind: "Namespace", name: "in-use", annotations: prune("Always") },
    "orphan",
  ],
  ["a CRD", CRD, "orphan"],
  ["a PersistentVolumeClaim", { kind: "PersistentVolumeClaim" }, "orphan"],
  ["a Namespace", { kind: "Namespace" }, "orphan"],
  ["a CRD annotated Always", { ...CRD, annotations: prune("Always") }, "delete"],
  [
    "kube-system annotated Always",
    { kind: "Namespace", name: "kube-system", annotations: prune("Always") },
    "orphan",
  ],
])("an object that is %s", (_name, { apiVersion = "v1", kind = "ConfigMap", ...metadata }, action) => {
  const live = { apiVersion, kind, metadata: { name: "a", uid: "listed", annotations: ours, ...metadata } };
  expect(
    decidePrune({ uid: "listed" }, live, owner, {
      uids: new Set(["desired"]),
      requiredParents: new Set(["Namespace/in-use"]),
    }),
  ).toBe(action);
});

it("keeps an owner's names valid and distinct at the greatest lengths", () => {
  const [one, two] = ["x", "y"].map((end) => ownerOf("n".repeat(63), `${"a.".repeat(126)}${end}`));
  expect(one.fieldManager.length).toBeLessThanOrEqual(128);
  expect(one.inventory.name).toMatch(/^(?=.{1,253}$)[a-z0-9]+([-.][a-z0-9]+)*$/);
  expect(one.fieldManager).not.toBe(two.fieldManager);
  expect(one.inventory.name).not.toBe(two.inventory.name);
});

// These values are stored in users' clusters: a change would orphan every object.
it("derives the same owner names in every kubebundle version", () => {
  expect(owner).toMatchInlineSnapshot(`
    {
      "annotation": {
        "key": "kubebundle.dev/owner-f1cf9268510817e4",
        "value": "team/cni",
      },
      "desiredHashKey": "kubebundle.dev/wants-f1cf9268510817e4",
      "fieldManager": "kubebundle/team/cni",
      "inventory": {
        "name": "kubebundle.team.cni",
        "namespace": "kube-system",
      },
      "name": "team/cni",
    }
  `);
});
