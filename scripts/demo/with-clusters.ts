import { join } from "node:path";
import type { TestBed } from "../../test/bed/bed.ts";
import { reservePort } from "../../test/bed/ports.ts";
import { program } from "../../test/bed/programs.ts";
import { until } from "../../test/bed/until.ts";
import type { Stage } from "./stage.ts";

/** Plays the whole path, and gives commands to try afterwards. */
export async function playWithClusters(bed: TestBed, stage: Stage): Promise<string[]> {
  stage.say("Starting a registry, a management API server and a workload API server, all on 127.0.0.1.");
  const [registry, management, workload] = await Promise.all([
    bed.startRegistry(),
    bed.startCluster(),
    bed.startCluster({ nodes: true }),
  ]);
  stage.provide("kubectl", await program("kubectl"));
  stage.write("management.kubeconfig", management.kubeconfig);
  stage.write("workload.kubeconfig", workload.kubeconfig);
  stage.env.KUBECONFIG = join(stage.folder, "management.kubeconfig");
  console.log("No kubelet runs: a helper reports pods as ready.");

  stage.say("Install the CRDs and start the controller.");
  await stage.run("bundle install --crds-only");
  await stage.background(
    `bundle controller --storage-dir store --artifact-addr 127.0.0.1:${await reservePort()}`,
  );

  const url = `oci://${registry.host}/addons/node-agent`;
  stage.say("A release pipeline pushes the add-on.");
  await stage.run(`bundle push examples/node-agent/v1 ${url}:stable`);

  stage.say("A Bundle follows the tag, and a BundleDeployment keeps it applied in the workload cluster.");
  stage.write("node-agent.yaml", resources(url));
  await stage.run("cat node-agent.yaml");
  await stage.run("kubectl create secret generic workload-kubeconfig --from-file=value=workload.kubeconfig");
  await stage.run("kubectl apply -f node-agent.yaml");
  await stage.run("kubectl wait --for=condition=Ready bundledeployment/node-agent --timeout=2m");

  const look = "kubectl --kubeconfig workload.kubeconfig -n node-agent get daemonsets,configmaps -o wide";
  stage.say("It has arrived.");
  await stage.run(look);

  stage.say(
    "Version 2 has a new image, and settings in place of legacy-settings. Pushing it is all it takes.",
  );
  await stage.run(`bundle push examples/node-agent/v2 ${url}:stable`);
  await stage.run(
    "kubectl --kubeconfig workload.kubeconfig -n node-agent wait --for=delete configmap/legacy-settings --timeout=2m",
  );
  await until("the prune's Event", async () =>
    (await management.kubectl(["get", "events"])).includes("Pruned"),
  );
  await stage.run("kubectl wait --for=condition=Ready bundledeployment/node-agent --timeout=2m");

  stage.say("The DaemonSet is updated, and the old ConfigMap was pruned once it was healthy.");
  await stage.run(look);
  await stage.run("kubectl events --for bundledeployment/node-agent");
  return [
    "kubectl get kubebundle",
    `bundle push examples/node-agent/v1 ${url}:stable`,
    look,
    "kubectl delete bundledeployment node-agent",
  ];
}

function resources(url: string): string {
  return `apiVersion: kubebundle.dev/v1alpha1
kind: Bundle
metadata:
  name: node-agent
spec:
  url: ${url}
  ref: {tag: stable}
  interval: 2s
---
apiVersion: kubebundle.dev/v1alpha1
kind: BundleDeployment
metadata:
  name: node-agent
spec:
  bundleRef: {name: node-agent}
  target:
    kubeConfig:
      secretRef: {name: workload-kubeconfig}
`;
}
