import { chmodSync, cpSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { expect, inject, it } from "vitest";
import { reservePort } from "../bed/ports.ts";
import { output, run } from "../bed/processes.ts";
import { program, ROOT } from "../bed/programs.ts";
import { freshCopy } from "../support/checkout.ts";
import { useBed, writeFiles } from "../support/files.ts";
import { configMap, namespace, secret } from "../support/objects.ts";
import { kubeconfigOf, shippedKubeconfig, Tenant, uniqueName } from "../support/tenant.ts";

const bed = useBed();
const HOME = "kubebundle-system";

/** The arguments of each instruction with this name, in the build stage (2) or the image itself (3). */
function instructions(stage, name) {
  const text = readFileSync(join(ROOT, "Dockerfile"), "utf8").split(/^FROM .*$/m)[stage];
  return [...text.matchAll(new RegExp(`^${name} (.*)$`, "gm"))].map(([, args]) => args);
}

/** With the shared libraries that it loads. */
async function addProgram(root, path, target) {
  const libraries = (await run("ldd", [path])).stdout.match(/\/\S+(?= \()/g) ?? [];
  for (const library of libraries) cpSync(realpathSync(library), join(root, library));
  cpSync(realpathSync(path), join(root, target));
}

/** There is no image builder here. This machine's Node stands for the base, and the test bed's programs for the Go stage. */
async function buildImage(root) {
  const build = freshCopy(bed);
  for (const command of instructions(2, "RUN")) await output("/bin/sh", ["-c", command], { cwd: build });
  for (const args of instructions(3, "COPY")) {
    const [from, ...sources] = args.split(" ");
    const target = sources.pop();
    if (from === "--from=programs")
      for (const name of ["helm", "kustomize"]) await addProgram(root, await program(name), target + name);
    else
      for (const source of sources)
        cpSync(
          source.replace("/app", build),
          join(root, target, target.endsWith("/") ? basename(source) : ""),
          { recursive: true, verbatimSymlinks: true },
        );
  }
}

function startContainer(runc, folder, process, mounts) {
  const config = {
    ociVersion: "1.0.2",
    root: { path: "root", readonly: true },
    process: { cwd: "/", noNewPrivileges: true, capabilities: {}, ...process },
    mounts: [
      { destination: "/proc", type: "proc", source: "proc" },
      { destination: "/dev", type: "tmpfs", source: "tmpfs" },
      ...mounts,
    ],
    // The network is shared, since the API server listens on loopback.
    linux: { namespaces: ["pid", "mount", "ipc"].map((type) => ({ type })) },
  };
  writeFileSync(join(folder, "config.json"), JSON.stringify(config));
  const state = `--root=${folder}/state`;
  const id = uniqueName("kubebundle");
  const daemon = bed.daemon(runc, [state, "run", `--bundle=${folder}`, id]);
  bed.onStop(() => run(runc, [state, "delete", "--force", id]));
  return daemon;
}

it("reconciles a Bundle and builds a chart from the image's files, non-root and read-only, with a pod's credentials alone", async (context) => {
  const runc = await program("runc");
  const folder = bed.folder("container");
  const root = join(folder, "root");
  const node = realpathSync(process.execPath);
  await addProgram(root, node, node);
  const [uid, gid] = instructions(3, "USER")[0].split(":").map(Number);
  const base = {
    user: { uid, gid },
    env: [`PATH=/usr/local/bin:${dirname(node)}`, ...instructions(3, "ENV")],
  };
  const probe = startContainer(runc, folder, { ...base, args: ["node", "--version"] }, []);
  if ((await probe.ended) !== 0) context.skip(`runc cannot run here: ${probe.log}`);
  await buildImage(root);

  const { management, workload, registry } = inject("servers");
  const tenant = Object.assign(new Tenant(bed), {
    management: await bed.connect(management),
    workload: await bed.connect(workload),
    registry,
  });
  const { users, clusters } = JSON.parse(
    readFileSync(await shippedKubeconfig(bed, tenant.management), "utf8"),
  );
  writeFiles(join(root, "var/run/secrets/kubernetes.io/serviceaccount"), {
    token: users[0].user.token,
    "ca.crt": Buffer.from(clusters[0].cluster["certificate-authority-data"], "base64"),
    namespace: HOME,
  });
  const { items } = await bed.json(["install", "--export", "--image", "a.example/kubebundle:1"]);
  const [{ args, volumeMounts }] = items.at(-1).spec.template.spec.containers;
  const mounts = volumeMounts.map(({ mountPath }) => {
    const source = bed.folder("volume");
    chmodSync(source, 0o777);
    mkdirSync(join(root, mountPath), { recursive: true });
    return { destination: mountPath, type: "bind", source, options: ["bind", "rw"] };
  });
  const artifacts = `127.0.0.1:${await reservePort()}`;
  const metrics = `127.0.0.1:${await reservePort()}`;
  const onLoopback = [
    `--artifact-addr=${artifacts}`,
    `--artifact-url=http://${artifacts}`,
    `--metrics-addr=${metrics}`,
  ];
  const pod = startContainer(
    runc,
    folder,
    {
      user: base.user,
      env: [
        ...base.env,
        "KUBERNETES_SERVICE_HOST=127.0.0.1",
        `KUBERNETES_SERVICE_PORT=${tenant.management.api.server.port}`,
      ],
      args: [
        ...JSON.parse(instructions(3, "ENTRYPOINT")[0]),
        ...args.map((arg) => arg.replace("$(POD_NAMESPACE)", HOME)),
        ...onLoopback,
      ],
    },
    mounts,
  );
  await pod.ready(async () => (await fetch(`http://${metrics}/readyz`)).ok);

  await tenant.management.apply(namespace(tenant.namespace));
  await tenant.put(secret("workload", { value: kubeconfigOf(tenant.workload, "applier") }));
  const defaultNamespace = await tenant.workloadNamespace();
  const chart = await tenant.addOn(
    { "Chart.yaml": "apiVersion: v2\nname: a\nversion: 1.0.0\n", "templates/a.yaml": [configMap("a")] },
    { defaultNamespace },
  );
  const overlay = await tenant.addOn(
    { "kustomization.yaml": "configMapGenerator: [{name: b}]\n" },
    { defaultNamespace },
  );
  expect((await fetch((await chart.bundle.ready()).status.artifact.url)).status).toBe(200);
  await Promise.all([chart.ready(), overlay.ready()]);
  expect(await tenant.workload.get("v1", "ConfigMap", "a", defaultNamespace)).toBeDefined();
  expect(await pod.stop("SIGTERM")).toBe(0);
});
