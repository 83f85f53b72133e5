import { cpSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { output } from "../bed/processes.ts";
import { program, ROOT } from "../bed/programs.ts";
import { until } from "../bed/until.ts";
import { useBed } from "../support/files.ts";
import { configMap } from "../support/objects.ts";
import {
  busybox,
  canary,
  fromEnvironment,
  missingImage,
  scriptOf,
  useRealCluster,
} from "../support/real-cluster.ts";

const bed = useBed();
const real = useRealCluster(bed);
const HOME = "kubebundle-system";

/** The Dockerfile's result, less the packages that only keyless verification needs. */
async function pushControllerImage() {
  const root = bed.folder("image");
  const layer = join(bed.folder("layer"), "app.tar");
  for (const path of ["dist", "package.json"])
    cpSync(join(ROOT, path), join(root, "app", path), { recursive: true });
  cpSync(realpathSync(await program("helm")), join(root, "usr/local/bin/helm"));
  await output("tar", ["--mode=a+rX", "-C", root, "-cf", layer, "app", "usr"]);
  const image = `${real.registry}/kubebundle:${Date.now()}`;
  await output(await program("crane"), [
    ...["mutate", "--insecure", fromEnvironment("TEST_NODE_IMAGE", "node:24-bookworm-slim")],
    ...["--append", layer, "--entrypoint", "node,/app/dist/bundle.js", "--env", "HOME=/tmp", "--tag", image],
  ]);
  return image;
}

function chart(version, { image, extras = [] } = {}) {
  const script = `echo ${version}; sleep 100000`;
  return {
    "Chart.yaml": `apiVersion: v2\nname: agent\nversion: ${version}.0.0\n`,
    "templates/objects.yaml": [
      busybox("DaemonSet", "agent", script, { container: image && { image } }),
      busybox("Deployment", "controller", script),
      ...extras,
    ],
  };
}

const versionsIn = async (cluster) => (await cluster.pods()).map((pod) => /\d/.exec(scriptOf(pod))[0]).join();

it("installs the controller in a pod, rolls a chart out, upgrades it, rolls a bad release back and uninstalls", async () => {
  const { management } = real;
  const lease = "--controller-arg=--leader-elect-lease-duration=90s";
  await bed.json([
    "install",
    "--image",
    await pushControllerImage(),
    "--replicas",
    "1",
    lease,
    ...real.flags,
  ]);
  await management.kubectl(["rollout", "status", "-n", HOME, "deployment/kubebundle", "--timeout=150s"]);
  const config = JSON.parse(management.kubeconfig);
  config.clusters[0].cluster.server = "https://kubernetes.default.svc";
  real.workloadKubeconfig = JSON.stringify(config);

  const set = await real.set(chart(1, { extras: [configMap("old")] }), ["canary", "production"], {
    rollout: { stages: [canary("3s")], rollback: true },
  });
  const versions = () => Promise.all(set.clusters.map(versionsIn));
  await set.ready("healthy in 2 clusters");
  expect(await versions()).toEqual(["1,1", "1,1"]);

  await set.ship(chart(2));
  await set.ready("healthy in 2 clusters");
  expect(await versions()).toEqual(["2,2", "2,2"]);
  const [first, production] = set.clusters;
  expect(await management.get("v1", "ConfigMap", "old", production.name)).toBeUndefined();

  await set.patch({ spec: { template: { spec: { timeout: "20s" } } } });
  await set.ready("healthy in 2 clusters");
  const untouched = (await production.pods()).map(({ metadata }) => metadata.uid);
  await set.ship(chart(3, { image: missingImage() }));
  await set.reason(
    "RolloutFailed",
    `${first.name} and is rolled back: .*cannot pull the image ${missingImage()}`,
  );
  await set.until("both clusters to be healthy", ({ status }) => status.clusters.ready === 2);
  expect(await versions()).toEqual(["2,2", "2,2"]);
  expect((await production.pods()).map(({ metadata }) => metadata.uid)).toEqual(untouched);

  await set.delete();
  await set.gone();
  await until("the add-on's pods to go", async () => (await versions()).join("") === "");
  const [controller] = await real.pods(HOME);
  expect(controller.status.containerStatuses).toMatchObject([{ restartCount: 0 }]);
  await bed.json(["uninstall", "--yes", ...real.flags]);
  await until("the controller's pod to go", async () => (await real.pods(HOME)).length === 0);
});
