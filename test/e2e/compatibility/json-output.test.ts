// Checks that each command's `-o json` and each HTTP answer still has the keys that it had in 4ecb465.
// fixtures/json-keys.json is what `listKeys` returned when these cases ran against that build.
// Not checked here: the commands that print only Kubernetes objects, and `uninstall`, which needs a cluster of its own.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { beforeAll, describe, expect, it } from "vitest";
import { CLI } from "../../bed/bed.ts";
import { until } from "../../bed/until.ts";
import { apiProxy } from "../../support/api-proxy.ts";
import { useBed } from "../../support/files.ts";
import { Fleet } from "../../support/fleet.ts";
import { configMap } from "../../support/objects.ts";
import { mockServer } from "../../support/servers.ts";

const RELEASED = JSON.parse(readFileSync(new URL("fixtures/json-keys.json", import.meta.url), "utf8"));
/** The values of these keys are words that scripts compare. */
const ENUMS = ["action", "change", "format", "outcome", "rule", "severity", "state"];

const bed = useBed();
const fleet = new Fleet(bed);
const notifications = [];
beforeAll(async () => {
  const host = await mockServer(bed, async (request, response) => {
    notifications.push(await json(request));
    response.end();
  });
  await fleet.startShared({ args: ["--notify-json", join(bed.files({ url: `http://${host}` }), "url")] });
});

function listKeys(value, path = "") {
  if (Array.isArray(value))
    return [`${path}: array`, ...value.flatMap((item) => listKeys(item, `${path}[]`))];
  if (typeof value === "object" && value !== null)
    return Object.entries(value).flatMap(([key, field]) => listKeys(field, `${path}.${key}`));
  return [ENUMS.includes(path.split(".").at(-1)) ? `${path} = ${value}` : `${path}: ${typeof value}`];
}

function expectKeys(name, value) {
  const keys = new Set(listKeys(value));
  expect(
    RELEASED[name].filter((key) => !keys.has(key)),
    `the keys that "${name}" has lost`,
  ).toEqual([]);
}

/** Runs a command, and checks its exit code and its keys. The case is named after the command unless `name` is given. */
async function check(args, { name = args[0], exitCode = 0, ...options } = {}) {
  const { code, stdout, stderr } = await bed.bundle([...args, "-o", "json"], options);
  expect(code, stderr).toBe(exitCode);
  expectKeys(name, JSON.parse(stdout));
}

const OLD = { "a.yaml": [configMap("kept", { value: "1" }), configMap("old")], "notes.txt": "1" };
const NEW = { "a.yaml": [configMap("kept", { value: "2" }), configMap("new")], "notes.txt": "2" };
const AUTHORED = {
  "pod.yaml": [
    {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "a" },
      spec: { containers: [{ name: "a", image: "app:1" }] },
    },
  ],
  "script.yaml": [
    configMap("script", { level: "${LEVEL}", "run.sh": "#!/bin/sh\nDIR=/; echo ${DIR} ${HOME}" }),
  ],
  ".DS_Store": "junk",
};

describe.concurrent("the JSON of 4ecb465 is kept by", () => {
  it("the commands for authors", async () => {
    const folder = bed.files(AUTHORED);
    await check(["init", folder]);
    await check(["images", folder, "--set", "LEVEL=1"]);
    const broken = { "a.yaml": [configMap("twice"), configMap("twice")], ".DS_Store": "junk" };
    await check(["lint", bed.files(broken)], { exitCode: 1 });
    await check(["diff", bed.files(OLD), bed.files(NEW)], { exitCode: 1 });
  });

  it("the commands for release pipelines", async () => {
    const repository = fleet.url("pipeline");
    const ref = `${repository}:1.0.0`;
    const prefix = join(bed.folder(), "key");
    const env = { COSIGN_PASSWORD: "" };
    await check(["push", bed.files({ ...AUTHORED, Bundlefile: "name: a" }), ref]);
    await check(["pull", ref, bed.folder()]);
    await check(["inspect", ref, "--files"]);
    await check(["tag", ref, "stable"]);
    await check(["list", repository]);
    await check(["keygen", prefix], { env });
    await check(["sign", ref, "--key", `${prefix}.key`], { env });
    await check(["verify", ref, "--key", `${prefix}.pub`]);
    await check(["copy", ref, `oci-layout:${bed.folder()}:1.0.0`]);
  });

  it("login and logout", async () => {
    const env = { DOCKER_CONFIG: bed.folder() };
    await check(["login", fleet.registry, "-u", "user", "--password-stdin"], { env, input: "password" });
    await check(["logout", fleet.registry], { env });
  });

  it("apply and delete", async () => {
    const kubeconfig = ["--kubeconfig", fleet.workload.kubeconfigPath];
    const home = await fleet.workloadNamespace();
    const instance = ["--name", "addon", "-n", home, ...kubeconfig];
    await check(["apply", bed.files(OLD), ...instance], { name: "apply, an install" });
    await check(["apply", bed.files(NEW), ...instance, "--dry-run"], {
      name: "apply --dry-run",
      exitCode: 1,
    });
    await check(["apply", bed.files(NEW), ...instance], { name: "apply, an upgrade" });
    await check(["delete", ...instance, "--orphan"]);

    await fleet.push("file", [configMap("from-file")]);
    const resource = (kind, spec) => ({
      apiVersion: "kubebundle.dev/v1alpha1",
      kind,
      metadata: { name: "file", namespace: home },
      spec,
    });
    const resources = [
      resource("Bundle", { url: fleet.url("file"), ref: { tag: "stable" } }),
      resource("BundleDeployment", {
        bundleRef: { name: "file" },
        target: { local: {} },
        defaultNamespace: home,
      }),
    ];
    await check(["apply", "-f", join(bed.files({ resources }), "resources"), ...kubeconfig], {
      name: "apply -f",
    });
  });

  it("the commands for operators", async () => {
    const stages = [{ name: "all", clusterSelector: {}, approval: "Manual" }];
    const set = await fleet.set({ ...OLD, Bundlefile: "version: 1.0.0" }, { rollout: { stages } });
    await fleet.cluster(set.labels);
    await set.ready("1 cluster");
    await set.ship(NEW);
    await set.reason("ApprovalRequired");
    const flags = fleet.clusterFlags;
    const bundle = `bundle/${set.name}`;
    await check(["status", `bundleset/${set.name}`, ...flags]);
    await check(["plan", set.name, ...flags], { exitCode: 1 });
    await check(["plan", set.name, "--kubernetes", "1.35", ...flags], { name: "plan --kubernetes" });
    await check(["fetch", set.name, bed.folder(), "--via", "direct", ...flags]);
    await check(["reconcile", bundle, ...flags]);
    await check(["suspend", bundle, ...flags]);
    await check(["resume", bundle, ...flags]);
    await check(["approve", `bundleset/${set.name}`, ...flags]);
  });

  it("the events of bundle ui", async () => {
    const set = await fleet.set({ ...OLD, Bundlefile: "version: 1.0.0" });
    await fleet.cluster(set.labels);
    await fleet.cluster(set.labels, { isInitialized: false });
    await set.counts({ matched: 2, ready: 1 });
    await (await fleet.bundle(`${set.name}-missing`)).reason("ArtifactNotFound");
    const proxy = await apiProxy(bed, fleet.management);
    const watches = [];
    proxy.before = (_request, response) => void watches.push(response);
    const env = { KUBECONFIG: join(bed.files({ config: proxy.kubeconfig }), "config") };
    const ui = bed.daemon(process.execPath, [CLI, "ui", "-o", "json", "-n", fleet.namespace], { env });
    const { url } = await ui.ready(() => JSON.parse(/\{.*\}/s.exec(ui.log)[0]));
    const event = await eventWith(url, set.name);
    expectKeys("GET /events", {
      ...event,
      changed: event.changed.filter(({ name }) => name.startsWith(set.name)),
    });

    proxy.before = (_request, response) => response.writeHead(500).end();
    for (const response of watches) response.destroy();
    expect((await eventWith(url, '"trouble"')).trouble).toEqual(expect.any(String));
    await ui.stop();
  });

  it("install and migrate crs", async () => {
    await check(["install", "--crds-only", "--kubeconfig", fleet.management.kubeconfigPath]);

    const resourceSet = {
      apiVersion: "addons.cluster.x-k8s.io/v1beta2",
      kind: "ClusterResourceSet",
      metadata: { name: "old" },
      spec: {
        clusterSelector: { matchLabels: { a: "b" } },
        resources: [{ kind: "ConfigMap", name: "content" }],
      },
    };
    const folder = bed.files({
      input: [resourceSet, configMap("content", { a: JSON.stringify(configMap("a")) })],
    });
    const args = [join(folder, "output"), "-f", join(folder, "input"), "--registry", fleet.url("migrated")];
    await check(["migrate", "crs", ...args], { name: "migrate crs" });
  });

  it("the artifact server", async () => {
    const addOn = await fleet.addOn([configMap("a")], { suspend: true });
    const { metadata, status } = await addOn.bundle.ready();
    const { revision, digest, path } = status.artifact;
    const scope = `${metadata.namespace}/${metadata.name}/${metadata.uid}`;
    const resolve = async (wanted) =>
      (
        await fetch(`${fleet.controller.url}/revision/${scope}/${Buffer.from(wanted).toString("base64url")}`)
      ).json();
    expect(path).toBe(`bundle/${scope}/${digest.replace("sha256:", "")}.tar.gz`);
    expectKeys("GET /revision, refused", await resolve(`unknown@${digest}`));
    await addOn.patch({ spec: { revision } });
    expectKeys(
      "GET /revision",
      await until("the pinned revision", async () => {
        const answer = await resolve(revision);
        return answer.artifact && answer;
      }),
    );
  });

  it("notifications", async () => {
    await fleet.bundle("missing");
    const isAboutMissing = ({ events }) => events.some(({ name }) => name === "missing");
    expectKeys("notification", await until("a notification", () => notifications.find(isAboutMissing)));
  });
});

/** Returns the first server-sent event that contains this text. */
async function eventWith(url, text) {
  let received = "";
  for await (const chunk of (await fetch(new URL("/events", url))).body.pipeThrough(
    new TextDecoderStream(),
  )) {
    received += chunk;
    const event = received.match(/(?<=^data: ).*\n/gm)?.find((line) => line.includes(text));
    if (event) return JSON.parse(event);
  }
  throw new Error(`no event contained ${text}`);
}
