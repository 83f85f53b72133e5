import { chmodSync, cpSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, it, vi } from "vitest";
import { parseUntrustedKubeconfig } from "../../../src/kube/config/kubeconfig.ts";
import { loadKubeconfig } from "../../../src/kube/config/load.ts";
import { run } from "../../bed/processes.ts";
import { ROOT } from "../../bed/programs.ts";
import { useBed } from "../../support/files.ts";

const bed = useBed();
afterEach(() => vi.unstubAllEnvs());

function kubeconfig({ user = {}, cluster = {}, name = "main" }) {
  return JSON.stringify({
    "current-context": name,
    clusters: [{ name, cluster: { server: "https://127.0.0.1:6443", ...cluster } }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name, namespace: name } }],
  });
}

describe("from a Secret", () => {
  it.each([
    [{ user: { exec: { command: "aws" } } }, /"exec", but may not run a command/],
    [{ user: { "auth-provider": { name: "oidc" } } }, /"auth-provider", but may not run/],
    ...["tokenFile", "token-file", "client-certificate", "client-key"].map((field) => [
      { user: { [field]: "token.txt" } },
      /may not name a file/,
    ]),
    [{ cluster: { "certificate-authority": "ca.crt" } }, /may not name a file/],
    [{ cluster: { server: "file:///ca.crt" } }, /http or https address in "server"/],
  ])("refuses %j", (parts, message) => {
    expect(() => parseUntrustedKubeconfig(kubeconfig(parts), "the Secret a/b")).toThrow(message);
  });

  it("does not quote a kubeconfig that is invalid", () => {
    expect(() => parseUntrustedKubeconfig('users:\n- token: "hunter2\n: [', "the Secret a/b")).toThrow(
      /^(?!.*hunter2).*not valid YAML at line/s,
    );
  });
});

describe("the user's own kubeconfig", () => {
  it("merges KUBECONFIG with the first file winning, and reads paths relative to their file", async () => {
    const folder = bed.files({
      "one/config": kubeconfig({ user: { tokenFile: "token" } }),
      "one/token": "first\n",
      two: kubeconfig({ user: { token: "second" } }),
      three: kubeconfig({ name: "other", user: { token: "third" } }),
    });
    vi.stubEnv(
      "KUBECONFIG",
      ["missing", "one/config", "two", "three"].map((name) => join(folder, name)).join(":"),
    );
    expect((await (await loadKubeconfig({})).credentials()).headers.authorization).toBe("Bearer first");
    expect((await loadKubeconfig({ context: "other" })).namespace).toBe("other");
    await expect(loadKubeconfig({ context: "typo" })).rejects.toThrow(
      /no context "typo"; its contexts are: main/,
    );
  });

  it("runs an exec plugin", async () => {
    const folder = bed.files({
      plugin: `#!/bin/sh\necho '{"status":{"token":"from-plugin"}}'\n`,
      config: kubeconfig({ user: { exec: { command: "./plugin" } } }),
    });
    chmodSync(join(folder, "plugin"), 0o755);
    const access = await loadKubeconfig({ kubeconfig: join(folder, "config") });
    expect((await access.credentials()).headers.authorization).toBe("Bearer from-plugin");
  });

  it("names the missing package and the alternatives when a plugin cannot run, as in the controller's image", async () => {
    const folder = bed.files({ config: kubeconfig({ user: { exec: { command: "./plugin" } } }) });
    for (const path of ["dist", "package.json"])
      cpSync(join(ROOT, path), join(folder, path), { recursive: true });
    const args = ["dist/bundle.js", "status", "--kubeconfig", "config"];
    const { code, stderr } = await run(process.execPath, args, { cwd: folder });
    expect(stderr).toMatch(/plugin" needs the package @kubernetes\/client-node, .*; use a token/);
    expect(code).toBe(1);
  });
});
