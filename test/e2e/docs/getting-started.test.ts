// Runs every command in the `console` blocks of the tutorial, and compares its output with the page.
// To write the current outputs into the page, run: npm test -- getting-started --update
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, inject, it } from "vitest";
import { CLI } from "../../bed/bed.ts";
import { reservePort } from "../../bed/ports.ts";
import { run } from "../../bed/processes.ts";
import { program, ROOT } from "../../bed/programs.ts";
import { useBed } from "../../support/files.ts";

const PAGE = join(ROOT, "docs/getting-started.md");
const REGISTRY_IN_PAGE = "registry.example";
const CONTROLLER_NAMESPACE = "kubebundle-system";

const CONSOLE_BLOCK = /(?<=^```console\n)(.*?)(?=^```$)/ms;
/** A command with its here-document, if it has one, and then its output. */
const STEP = /^\$ (?<command>[^\n]*<<END\n.*?\nEND|[^\n]*)\n(?<shown>.*)$/s;

const bed = useBed();

it("prints what the tutorial shows, from the install to the uninstall", async () => {
  const cluster = await bed.startCluster({ nodes: true });
  const shell = await createShell(cluster);
  // Splitting with a capture group puts the blocks at the odd indexes.
  const parts = readFileSync(PAGE, "utf8").split(CONSOLE_BLOCK);
  let page = "";
  let controller;

  for (const [index, part] of parts.entries()) {
    if (index % 2 === 0) {
      page += part;
      continue;
    }
    for (const step of part.split(/^(?=\$ )/m)) {
      const { command, shown } = STEP.exec(step).groups;
      const { code, output } = await shell(command);
      // `bundle diff` exits with 1 when it finds a difference.
      expect(code, `${command}\n${output}`).toBe(command.startsWith("bundle diff ") ? 1 : 0);
      page += `$ ${command}\n${normalize(output) === normalize(shown) ? shown : output}`;
      if (command.startsWith("bundle install ")) controller = await startInstalledController(cluster);
    }
  }

  expect(controller, "the page has no `bundle install` in a console block").toBeDefined();
  await expect(page).toMatchFileSnapshot(PAGE);
});

/** Returns a function that runs a command as the reader would: in the checkout, with stderr and stdout together. */
async function createShell(cluster) {
  const { registry } = inject("servers");
  const home = bed.folder("home");
  symlinkSync(await program("kubectl"), join(home, "kubectl"));
  writeFileSync(join(home, "bundle"), `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n`, {
    mode: 0o755,
  });
  // The registry is shared with other test files, so the tutorial gets a path of its own.
  const repositoryPrefix = `${registry}/getting-started`;
  const env = {
    ...bed.env,
    HOME: home,
    LC_ALL: "C",
    PATH: `${home}${delimiter}${process.env.PATH}`,
    KUBECONFIG: cluster.kubeconfigPath,
    REGISTRY: repositoryPrefix,
  };
  return async (command) => {
    const { code, stdout } = await run("/bin/sh", ["-c", `exec 2>&1\n${command}`], { env, cwd: ROOT });
    return { code, output: stdout.replaceAll(repositoryPrefix, REGISTRY_IN_PAGE) };
  };
}

/** The test bed has no kubelet, so this runs the installed pod's arguments as the installed ServiceAccount, on loopback. */
async function startInstalledController(cluster) {
  const deployment = await cluster.get("apps/v1", "Deployment", "kubebundle", CONTROLLER_NAMESPACE);
  const { serviceAccountName, containers } = deployment.spec.template.spec;
  const token = await cluster.kubectl(["create", "token", serviceAccountName, "-n", CONTROLLER_NAMESPACE]);
  const kubeconfig = JSON.parse(cluster.kubeconfig);
  kubeconfig.users[0].user = { token: token.trim() };
  const kubeconfigPath = join(bed.folder("pod"), "kubeconfig");
  writeFileSync(kubeconfigPath, JSON.stringify(kubeconfig));
  return bed.serve([
    ...containers[0].args.map((arg) => arg.replace("$(POD_NAMESPACE)", CONTROLLER_NAMESPACE)),
    `--kubeconfig=${kubeconfigPath}`,
    `--metrics-addr=127.0.0.1:${await reservePort()}`,
  ]);
}

/** Hides digests, and the widths of columns, which depend on the length of the registry's name. */
function normalize(output) {
  return output.replaceAll(/sha256:[0-9a-f]+/g, "sha256:DIGEST").replaceAll(/(?<=\S) {2,}/g, "  ");
}
