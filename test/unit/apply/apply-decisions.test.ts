import { describe, expect, it } from "vitest";
import { withRevision } from "../../../controller/deployment/status.ts";
import { exclusiveResources } from "../../../src/apply/health/resource-conflicts.ts";
import { isReadyOnOtherNodes, toleratedUnavailable } from "../../../src/apply/health/unready-nodes.ts";
import { updatableUnrecorded } from "../../../src/apply/object/own-admission.ts";
import { toPodState } from "../../../src/apply/pods/pod-state.ts";
import { Redactor } from "../../../src/base/redact.ts";
import { parseUntrustedKubeconfig } from "../../../src/kube/config/kubeconfig.ts";

// Pure decisions: nothing here opens a connection.

it("updates a workload without the inventory, unless its pods need an object that cannot be created yet", () => {
  const item = (kind, object = {}) => ({ id: { kind, name: "guard" }, object });
  const container = { name: "guard", envFrom: [{ configMapRef: { name: "guard" } }] };
  const backend = item("Deployment", { spec: { template: { spec: { containers: [container] } } } });
  const isUpdated = (added) => updatableUnrecorded([backend, added], [added]).includes(backend);
  expect(["PodDisruptionBudget", "Secret", "ConfigMap"].map((kind) => isUpdated(item(kind)))).toEqual([
    true,
    true,
    false,
  ]);
});

it("keeps ten revisions, and remembers that one was healthy", () => {
  const history = Array.from({ length: 12 }).reduce(
    (present, _, index) => withRevision(present, `r${index}`, true, "then"),
    undefined,
  );
  expect([history.length, history[0].revision]).toEqual([10, "r11"]);
  expect(withRevision(history, "r11", false, "now")).toEqual(history);
});

describe("dead nodes", () => {
  const daemonSet = (numberAvailable, updatedNumberScheduled = 4) => ({
    metadata: { annotations: { "deprecated.daemonset.template.generation": "2" } },
    status: { desiredNumberScheduled: 4, numberAvailable, updatedNumberScheduled },
  });
  const pod = (nodeName, status, generation = "2") =>
    toPodState({
      metadata: { labels: { "pod-template-generation": generation } },
      spec: { nodeName },
      status: { conditions: [{ type: "Ready", status }] },
    });

  it("excuse at most half of the pods", () => {
    expect([daemonSet(3), daemonSet(4, 2), daemonSet(1), daemonSet(4)].map(toleratedUnavailable)).toEqual([
      1,
      2,
      undefined,
      undefined,
    ]);
  });

  it("excuse no pod on another node", () => {
    const judge = (other) => isReadyOnOtherNodes(daemonSet(3), [pod("dead", "False", "1"), other], ["dead"]);
    expect([judge(pod("up", "True")), judge(pod("up", "False")), judge(pod("up", "True", "1"))]).toEqual([
      true,
      false,
      false,
    ]);
  });
});

it("finds the ports and PersistentVolumeClaims that a pod holds", () => {
  const spec = {
    hostNetwork: true,
    containers: [{ ports: [{ containerPort: 53, protocol: "UDP" }] }],
    volumes: [{ persistentVolumeClaim: { claimName: "data" } }],
  };
  expect(exclusiveResources({ metadata: { namespace: "a" }, spec })).toEqual([
    "the host port 53/UDP",
    "the PersistentVolumeClaim a/data",
  ]);
});

it.each([
  { server: "https://169.254.1.2" },
  { server: "https://api.example", "proxy-url": "http://[fe80::1]" },
])("refuses a tenant's kubeconfig with %j", (cluster) => {
  const text = JSON.stringify({
    clusters: [{ name: "a", cluster }],
    contexts: [{ name: "a", context: { cluster: "a" } }],
  });
  expect(() => parseUntrustedKubeconfig(text, "it")).toThrow(/link-local/);
  expect(parseUntrustedKubeconfig(text, "it", { allowLinkLocal: true }).rejectLinkLocal).toBeUndefined();
});

it("redacts a value as Go quotes it", () => {
  const redactor = new Redactor();
  redactor.addSecrets(["pass\x01word\u00a0é"]);
  expect(redactor.redact('Invalid value: "pass\\x01word\\u00a0é"')).toBe('Invalid value: "***"');
});
