import { join } from "node:path";
import type { TestBed } from "../../test/bed/bed.ts";
import { addCluster, serveClusters } from "../../test/bed/cluster-api.ts";
import type { Cluster } from "../../test/bed/cluster.ts";
import { NEVER_READY } from "../../test/bed/nodes.ts";
import { reservePort } from "../../test/bed/ports.ts";
import { program } from "../../test/bed/programs.ts";
import { until } from "../../test/bed/until.ts";
import type { DemoShell } from "./shell.ts";

const CLUSTERS = ["canary", "prod-1", "prod-2"];
const COLUMNS = "custom-columns=IMAGE:..image,POD_CIDR:..env[0].value";
const SHOW_IMAGES = `for c in ${CLUSTERS.join(" ")}; do echo $c $(kubectl --kubeconfig $c.kubeconfig -n node-agent get daemonset agent --no-headers -o '${COLUMNS}'); done`;
const WAIT = "kubectl wait --for=condition=Ready bundleset/node-agent --timeout=2m";

/** Runs the full demo, and returns commands that the user can try afterwards. */
export async function runWithClusters(bed: TestBed, shell: DemoShell): Promise<string[]> {
  shell.say("Starting a registry, a management API server and three workload API servers, all on 127.0.0.1.");
  const [registry, management, ...workloads] = await Promise.all([
    bed.startRegistry(),
    bed.startCluster(),
    ...CLUSTERS.map(() => bed.startCluster({ nodes: true })),
  ]);
  shell.addProgram("kubectl", await program("kubectl"));
  shell.write("management.kubeconfig", management.kubeconfig);
  shell.env.KUBECONFIG = join(shell.folder, "management.kubeconfig");
  await createClusters(management, workloads, shell);
  console.log(
    "No kubelet or Cluster API controller runs. Instead, this script reports pods as ready and clusters as initialised.",
  );
  await shell.run(
    "kubectl get clusters -o custom-columns=NAME:.metadata.name,PODS:..pods.cidrBlocks[0],LABELS:.metadata.labels",
  );

  shell.say("Install the CRDs and start the controller.");
  await shell.run("bundle install --crds-only");
  await shell.background(
    `bundle controller --storage-dir store --artifact-addr 127.0.0.1:${await reservePort()}`,
  );

  const url = `oci://${registry.host}/addons/node-agent`;
  shell.say("A release pipeline pushes the add-on.");
  await shell.run(`bundle push examples/node-agent/v1 ${url}:stable`);

  shell.say("A Bundle follows the tag, and a BundleSet installs it in every cluster that has the label.");
  shell.write("node-agent.yaml", resources(url));
  await shell.run("cat node-agent.yaml");
  await shell.run("kubectl apply -f node-agent.yaml");
  await shell.run(WAIT);
  shell.say("The add-on is installed, in each cluster with that cluster's pod network.");
  await shell.run(SHOW_IMAGES);

  const untilSetStatus = (what: string, field: string, pattern: RegExp): Promise<unknown> =>
    until(what, async () =>
      pattern.test(
        await management.kubectl(["get", "bundleset/node-agent", `-o=jsonpath={.status.${field}}`]),
      ),
    );
  shell.say(
    "Version 2 has a new image, and replaces the ConfigMap legacy-settings with settings. A plan shows the changes first.",
  );
  await shell.run("bundle plan node-agent examples/node-agent/v2 || echo exit $?");
  shell.say(
    "Pushing version 2 starts the rollout. The canary is updated, and production waits for approval.",
  );
  await shell.run(`bundle push examples/node-agent/v2 ${url}:stable`);
  await untilSetStatus("the canary", "pendingApprovals", /production/);
  await shell.run(SHOW_IMAGES);
  await shell.run("bundle approve node-agent");
  await shell.run(WAIT);
  shell.say("Every cluster is updated, and the old ConfigMap was pruned once the new version was healthy.");
  await shell.run(SHOW_IMAGES);
  await shell.run("kubectl --kubeconfig prod-2.kubeconfig -n node-agent get configmaps");

  shell.say("Version 3 is bad: its pods never become ready.");
  await shell.run(
    `cp -r examples/node-agent/v2 v3 && sed -i s/pause:3.10/pause:${NEVER_READY}/ v3/agent.yaml`,
  );
  await shell.run(`bundle push v3 ${url}:stable`);
  await shell.run("kubectl wait --for=condition=Stalled bundleset/node-agent --timeout=2m");
  await untilSetStatus("the rollback", "clusters", /"ready":3/);
  shell.say("The rollout stopped in the canary, which was rolled back. Production never received version 3.");
  await shell.run(SHOW_IMAGES);
  await shell.run("kubectl events --for bundleset/node-agent --types Warning");
  return [
    "kubectl get kubebundle",
    `bundle push examples/node-agent/v1 ${url}:stable`,
    SHOW_IMAGES,
    "kubectl delete bundleset node-agent",
  ];
}

async function createClusters(management: Cluster, workloads: Cluster[], shell: DemoShell): Promise<void> {
  await serveClusters(management);
  for (const [index, { kubeconfig }] of workloads.entries()) {
    const name = CLUSTERS[index] ?? "";
    shell.write(`${name}.kubeconfig`, kubeconfig);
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
