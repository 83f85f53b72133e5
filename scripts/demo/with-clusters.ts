import { join } from "node:path";
import type { TestBed } from "../../test/bed/bed.ts";
import { addCluster, serveClusters } from "../../test/bed/cluster-api.ts";
import type { Cluster } from "../../test/bed/cluster.ts";
import { NEVER_READY } from "../../test/bed/nodes.ts";
import { reservePort } from "../../test/bed/ports.ts";
import { program } from "../../test/bed/programs.ts";
import { until } from "../../test/bed/until.ts";
import type { Stage } from "./stage.ts";

const CLUSTERS = ["canary", "prod-1", "prod-2"];
const COLUMNS = "custom-columns=IMAGE:..image,POD_CIDR:..env[0].value";
const LOOK = `for c in ${CLUSTERS.join(" ")}; do echo $c $(kubectl --kubeconfig $c.kubeconfig -n node-agent get daemonset agent --no-headers -o '${COLUMNS}'); done`;
const WAIT = "kubectl wait --for=condition=Ready bundleset/node-agent --timeout=2m";

/** Plays the whole path, and gives commands to try afterwards. */
export async function playWithClusters(bed: TestBed, stage: Stage): Promise<string[]> {
  stage.say("Starting a registry, a management API server and three workload API servers, all on 127.0.0.1.");
  const [registry, management, ...workloads] = await Promise.all([
    bed.startRegistry(),
    bed.startCluster(),
    ...CLUSTERS.map(() => bed.startCluster({ nodes: true })),
  ]);
  stage.provide("kubectl", await program("kubectl"));
  stage.write("management.kubeconfig", management.kubeconfig);
  stage.env.KUBECONFIG = join(stage.folder, "management.kubeconfig");
  await playClusterApi(management, workloads, stage);
  console.log(
    "No kubelet runs, and no Cluster API controller: helpers report pods as ready and clusters as initialised.",
  );
  await stage.run(
    "kubectl get clusters -o custom-columns=NAME:.metadata.name,PODS:..pods.cidrBlocks[0],LABELS:.metadata.labels",
  );

  stage.say("Install the CRDs and start the controller.");
  await stage.run("bundle install --crds-only");
  await stage.background(
    `bundle controller --storage-dir store --artifact-addr 127.0.0.1:${await reservePort()}`,
  );

  const url = `oci://${registry.host}/addons/node-agent`;
  stage.say("A release pipeline pushes the add-on.");
  await stage.run(`bundle push examples/node-agent/v1 ${url}:stable`);

  stage.say("A Bundle follows the tag, and a BundleSet gives it to every cluster with the label.");
  stage.write("node-agent.yaml", resources(url));
  await stage.run("cat node-agent.yaml");
  await stage.run("kubectl apply -f node-agent.yaml");
  await stage.run(WAIT);
  stage.say("It has arrived, in each cluster with that cluster's pod network.");
  await stage.run(LOOK);

  const setSays = (what: string, field: string, pattern: RegExp): Promise<unknown> =>
    until(what, async () =>
      pattern.test(
        await management.kubectl(["get", "bundleset/node-agent", `-o=jsonpath={.status.${field}}`]),
      ),
    );
  stage.say("Version 2 has a new image, and settings in place of legacy-settings. A plan shows that first.");
  await stage.run("bundle plan node-agent examples/node-agent/v2 || echo exit $?");
  stage.say("Pushing it is all it takes. The canary gets it, and production waits for approval.");
  await stage.run(`bundle push examples/node-agent/v2 ${url}:stable`);
  await setSays("the canary", "pendingApprovals", /production/);
  await stage.run(LOOK);
  await stage.run("bundle approve node-agent");
  await stage.run(WAIT);
  stage.say("Every cluster is updated, and the old ConfigMap was pruned once the new version was healthy.");
  await stage.run(LOOK);
  await stage.run("kubectl --kubeconfig prod-2.kubeconfig -n node-agent get configmaps");

  stage.say("Version 3 is bad: its pods never become ready.");
  await stage.run(
    `cp -r examples/node-agent/v2 v3 && sed -i s/pause:3.10/pause:${NEVER_READY}/ v3/agent.yaml`,
  );
  await stage.run(`bundle push v3 ${url}:stable`);
  await stage.run("kubectl wait --for=condition=Stalled bundleset/node-agent --timeout=2m");
  await setSays("the rollback", "clusters", /"ready":3/);
  stage.say("It was stopped in the canary and rolled back. Production never saw it.");
  await stage.run(LOOK);
  await stage.run("kubectl events --for bundleset/node-agent --types Warning");
  return [
    "kubectl get kubebundle",
    `bundle push examples/node-agent/v1 ${url}:stable`,
    LOOK,
    "kubectl delete bundleset node-agent",
  ];
}

async function playClusterApi(management: Cluster, workloads: Cluster[], stage: Stage): Promise<void> {
  await serveClusters(management);
  for (const [index, { kubeconfig }] of workloads.entries()) {
    const name = CLUSTERS[index] ?? "";
    stage.write(`${name}.kubeconfig`, kubeconfig);
    await addCluster(management, {
      name,
      kubeconfig,
      labels: { agent: "on", stage: name.replace(/-.*/, "") },
      spec: { clusterNetwork: { pods: { cidrBlocks: [`10.${index + 1}.0.0/16`] } } },
    });
  }
}

function resources(url: string): string {
  return `apiVersion: kubebundle.dev/v1alpha1
kind: Bundle
metadata:
  name: node-agent
spec:
  url: ${url}
  ref: {tag: stable}
  interval: 1s
---
apiVersion: kubebundle.dev/v1alpha1
kind: BundleSet
metadata:
  name: node-agent
spec:
  clusterSelector: {matchLabels: {agent: "on"}}
  bundles: [{name: node-agent}]
  template:
    spec: {timeout: 5s}
  rollout:
    rollback: true
    stages:
      - {name: canary, clusterSelector: {matchLabels: {stage: canary}}, soak: 1s}
      - {name: production, clusterSelector: {}, approval: Manual}
`;
}
