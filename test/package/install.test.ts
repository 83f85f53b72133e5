import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, it } from "vitest";
import { reservePort } from "../bed/ports.ts";
import { output, run } from "../bed/processes.ts";
import { ROOT } from "../bed/programs.ts";
import { freshCopy } from "../support/checkout.ts";
import { useBed } from "../support/files.ts";
import { configMap, namespace } from "../support/objects.ts";
import { uniqueName } from "../support/tenant.ts";

const bed = useBed();

const SOURCES = {
  async "npm pack"(cwd) {
    await output("npm", ["ci", "--ignore-scripts", "--include=dev"], { cwd });
    await output("npm", ["pack"], { cwd });
    return join(
      cwd,
      readdirSync(cwd).find((name) => name.endsWith(".tgz")),
    );
  },
  async "a git URL"(cwd) {
    for (const command of [
      "init",
      "add .",
      "-c user.name=test -c user.email=test@example.invalid commit -m test",
    ])
      await output("git", command.split(" "), { cwd });
    return `git+file://${cwd}`;
  },
};

// The function `everyExport` is compiled and never called. It uses each export and field of the release 4ecb465.
const PROGRAM = `
import { Failure, pack, pull, push, verify } from "kubebundle";
import type { PackOptions, PackResult, PullOptions, PullResult } from "kubebundle";
import type { PushOptions, PushResult, Trust, VerifyResult } from "kubebundle";
import { connect, Failure as ClientFailure, provision } from "kubebundle/client";
import type { Artifact, BundleClient, ConnectOptions, FileTree, Provision } from "kubebundle/client";
import type { ProvisionOptions, Revision, WaitOptions } from "kubebundle/client";

const digest: string = (await pack("addon")).digest;
const client = await connect({ from: process.argv[2] });
const { revision } = await client.waitForReady("addon");
client.close();
console.log(JSON.stringify({ digest, revision }));

// @ts-expect-error the types are not "any"
export const misuse = (): Promise<number> => pack("addon");

/** All optional keys are required, so that an option which is renamed or removed does not compile. */
type All<T, Keys extends keyof T> = Required<Pick<T, Keys>>;
type PackKeys = "limits" | "allowOutsideLinks" | "format" | "lint" | "source" | "revision" | "annotations";
type RegistryKeys = "limits" | "insecure" | "credentials" | "allowLinkLocal" | "tls" | "onTransfer" | "signal";
type ClusterKeys = "kubeconfig" | "context" | "namespace" | "via" | "limits";

export async function everyExport(signal: AbortSignal): Promise<void> {
  const limits: PackOptions["limits"] = {
    manifest: 1, download: 1, unpacked: 1, files: 1, objects: 1,
    depth: 1, aliases: 1, buildTime: 1, buildOutput: 1, substituted: 1,
  };
  const packOptions: All<PackOptions, PackKeys> = {
    limits, allowOutsideLinks: true, format: "image", lint: true, source: "", revision: "", annotations: { a: "" },
  };
  const registry: All<PullOptions, RegistryKeys> = {
    limits,
    insecure: ["host"],
    credentials: { username: "", password: "", host: "" },
    allowLinkLocal: false,
    tls: { ca: "", cert: "", key: "" },
    onTransfer: (transfer) => transfer satisfies { digest: string; size: number; done: number },
    signal,
  };
  const pushOptions: All<PushOptions, PackKeys | RegistryKeys | "tags" | "force" | "sign"> = {
    ...packOptions, ...registry, tags: [""], force: true, sign: { key: "", password: "", formats: ["classic", "bundle"] },
  };
  const byKey: Trust = { keys: { name: "" } };
  const byIdentity: Trust = { identities: [{ issuer: "", subject: "" }], trustedRoot: "" };
  const pullOptions: All<PullOptions, RegistryKeys | "format" | "verify" | "force"> = {
    ...registry, format: "auto", verify: byKey, force: true,
  };
  ["kubebundle", "image"] satisfies PackOptions["format"][];
  ["auto", "kubebundle", "flux", "helm", "olm", "plain", "imgpkg", "image", "oras"] satisfies PullOptions["format"][];
  [true, [""]] satisfies PushOptions["insecure"][];

  type Located = { digest: string; reference: string };
  type LeftOut = { leftOut: { path: string; why: string }[] };
  type Report = LeftOut & { digest: string; size: number; files: number; images: string[]; warnings: string[] };
  const packed: PackResult = await pack(new Uint8Array(), packOptions);
  packed satisfies Report & { manifest: Uint8Array; config: Uint8Array; layer: Uint8Array };
  const pushed: PushResult = await push("folder", "ref", pushOptions);
  pushed satisfies Report & Located & { tags: string[]; changed: boolean };
  const pulled: PullResult = await pull("ref", "folder", pullOptions);
  pulled satisfies Located & LeftOut & { format: string; files: number };
  const verified: VerifyResult = await verify("ref", byIdentity, registry);
  verified satisfies Located & { signature: { format: "classic" | "bundle" } };
  verified.signature satisfies { key: string } | { issuer: string; subject: string };
  await Promise.all([push("folder", "ref"), pull("ref", "folder"), verify("ref", byKey)]);

  const failure: ClientFailure = new Failure("InvalidSpec", "", { cause: 1, permanent: true, retryAfterMs: 1 });
  failure satisfies Error & { reason: string; permanent: boolean; retryAfterMs: number | undefined };

  const cluster: All<ConnectOptions, ClusterKeys> = { kubeconfig: "", context: "", namespace: "", via: "auto", limits };
  ["auto", "direct", "proxy"] satisfies ConnectOptions["via"][];
  const waitOptions: All<WaitOptions, "signal" | "timeoutMs" | "onWaiting"> = {
    signal, timeoutMs: 1, onWaiting: (why) => why satisfies string,
  };
  const client: BundleClient = await connect({ ...cluster, from: "" });
  (await connect()).close();
  const artifact: Artifact = await client.waitForReady("name", waitOptions);
  artifact satisfies { url: string; path: string; digest: string; revision: string; size: number; lastUpdateTime: string };
  artifact.metadata satisfies Record<string, string> | undefined;
  const files: FileTree = await client.download(artifact, { signal });
  files satisfies Map<string, { data: Uint8Array; executable: boolean }>;
  (await client.fetch("name", "folder", { ...waitOptions, force: true })) satisfies Artifact;
  for await (const next of client.follow("name", { signal, onWaiting: waitOptions.onWaiting }))
    next satisfies Revision & { artifact: Artifact; files: FileTree };

  const provisionOptions: All<ProvisionOptions, ClusterKeys | "signal" | "onError"> = {
    ...cluster, signal, onError: (error) => error satisfies Error,
  };
  const apply = async (job: Provision): Promise<void> => {
    job satisfies { artifact: Artifact; folder: string; kubeconfig: string; signal: AbortSignal };
    job.deployment.metadata satisfies { namespace: string; name: string; uid: string };
    job.deployment.spec satisfies { bundleRef: { name: string }; provisioner: string };
    job.deployment.status?.artifact satisfies Artifact | undefined;
  };
  await Promise.all([provision("name", apply, provisionOptions), provision("name", apply)]);
}
`;

it.each(Object.keys(SOURCES))(
  "pushes, serves and applies when installed from %s, and has typed exports",
  async (source) => {
    const { registry, workload } = inject("servers");
    const name = uniqueName("package");
    const url = `oci://${registry}/${name}`;
    const cwd = bed.files({
      "package.json": '{ "type": "module" }',
      "program.ts": PROGRAM,
      "addon/objects.yaml": [namespace(name), configMap("settings", { from: source }, { namespace: name })],
      "bundle.yaml": [
        {
          apiVersion: "kubebundle.dev/v1alpha1",
          kind: "Bundle",
          metadata: { name: "addon" },
          spec: { url, ref: { tag: "1" } },
        },
      ],
    });
    await output("npm", ["install", "--no-audit", await SOURCES[source](freshCopy(bed)), "@types/node@20"], {
      cwd,
    });
    const options = { cwd, env: bed.env };
    const bin = (alias) => join(cwd, "node_modules/.bin", alias);

    const { digest } = JSON.parse(
      await output(bin("bundle"), ["push", "addon", `${url}:1`, "-o", "json"], options),
    );
    await output(
      bin("kubectl-bundle"),
      ["apply", `${url}:1`, "--name", name, "--kubeconfig", workload],
      options,
    );
    expect((await (await bed.connect(workload)).get("v1", "ConfigMap", "settings", name)).data).toEqual({
      from: source,
    });
    const address = `127.0.0.1:${await reservePort()}`;
    const server = bed.daemon(
      bin("kubebundle"),
      ["serve", "-f", "bundle.yaml", "--artifact-addr", address],
      options,
    );
    await server.ready(() => server.log.includes("serving artifacts"));

    const compile = [
      "--strict",
      "--module",
      "nodenext",
      "--target",
      "es2023",
      "--types",
      "node",
      "program.ts",
    ];
    expect(await run(join(ROOT, "node_modules/.bin/tsc"), compile, options)).toMatchObject({
      code: 0,
      stdout: "",
    });
    expect(JSON.parse(await output(process.execPath, ["program.js", `http://${address}`], options))).toEqual({
      digest,
      revision: `1@${digest}`,
    });
  },
);
