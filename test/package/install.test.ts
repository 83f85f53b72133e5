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

const PROGRAM = `
import { pack } from "kubebundle";
import { connect } from "kubebundle/client";

const digest: string = (await pack("addon")).digest;
const client = await connect({ from: process.argv[2] });
const { revision } = await client.waitForReady("addon");
client.close();
console.log(JSON.stringify({ digest, revision }));

// @ts-expect-error the types are not "any"
export const misuse = (): Promise<number> => pack("addon");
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
