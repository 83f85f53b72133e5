import { expect, it } from "vitest";
import { ownerOf } from "../../../src/apply/ownership/owner.ts";
import { decidePrune } from "../../../src/apply/prune/policy.ts";

const [owner, other] = [ownerOf("team", "cni"), ownerOf("team", "csi")];
const mark = ({ annotation }) => ({ [annotation.key]: annotation.value });
const ours = mark(owner);
const prune = (value) => ({ ...ours, "kubebundle.dev/prune": value });
const CRD = { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition" };

it.each([
  ["ours", {}, "delete"],
  ["unmarked", { annotations: {} }, "forget"],
  [
    "marked by the same instance with another inventory",
    { annotations: mark(ownerOf("team", "cni", "other")) },
    "forget",
  ],
  ["shared", { annotations: { ...ours, ...mark(other) } }, "release"],
  ["awaited by another deployment", { annotations: { ...ours, [other.desiredHashKey]: "x" } }, "pass on"],
  [
    "awaited by another deployment, and marked Never",
    { annotations: { ...prune("Never"), [other.desiredHashKey]: "x" } },
    "release",
  ],
  [
    "passed on to us",
    { annotations: { [owner.desiredHashKey]: "x", "kubebundle.dev/passed-on": "true" } },
    "delete",
  ],
  [
    "passed on to us, who wanted it only if absent",
    { annotations: { [owner.desiredHashKey]: "as it is", "kubebundle.dev/passed-on": "true" } },
    "release",
  ],
  ["a PersistentVolume", { kind: "PersistentVolume" }, "release"],
  ["a copy with our annotation", { uid: "copy" }, "release"],
  [
    "made again by us",
    { uid: "new", managedFields: [{ manager: owner.fieldManager, operation: "Apply" }] },
    "delete",
  ],
  ["wanted under another API group", { uid: "wanted" }, "forget"],
  ["marked Never", { annotations: prune("Never") }, "release"],
  ["marked with a misspelt value", { annotations: prune("nevr") }, "release"],
  [
    "a Namespace marked Always that holds wanted objects",
    { kind: "Namespace", name: "in-use", annotations: prune("Always") },
    "release",
  ],
  ["a CRD", CRD, "release"],
  ["a claim", { kind: "PersistentVolumeClaim" }, "release"],
  ["a Namespace", { kind: "Namespace" }, "release"],
  ["a CRD marked Always", { ...CRD, annotations: prune("Always") }, "delete"],
  [
    "kube-system marked Always",
    { kind: "Namespace", name: "kube-system", annotations: prune("Always") },
    "release",
  ],
])("an object that is %s", (_name, { apiVersion = "v1", kind = "ConfigMap", ...metadata }, verdict) => {
  const live = { apiVersion, kind, metadata: { name: "a", uid: "listed", annotations: ours, ...metadata } };
  expect(
    decidePrune({ uid: "listed" }, live, owner, {
      uids: new Set(["wanted"]),
      requiredParents: new Set(["Namespace/in-use"]),
    }),
  ).toBe(verdict);
});

it("keeps an owner's names valid and distinct at the greatest lengths", () => {
  const [one, two] = ["x", "y"].map((end) => ownerOf("n".repeat(63), `${"a.".repeat(126)}${end}`));
  expect(one.fieldManager.length).toBeLessThanOrEqual(128);
  expect(one.inventory.name).toMatch(/^(?=.{1,253}$)[a-z0-9]+([-.][a-z0-9]+)*$/);
  expect(one.fieldManager).not.toBe(two.fieldManager);
  expect(one.inventory.name).not.toBe(two.inventory.name);
});

// These stand in users' clusters: a change would orphan every object.
it("derives the same marks in every release", () => {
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
