import { symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { CLI } from "../../bed/bed.ts";
import { output } from "../../bed/processes.ts";
import { program } from "../../bed/programs.ts";
import { useBed } from "../../support/files.ts";
import { useTenant } from "../../support/tenant.ts";

const bed = useBed();
const tenant = useTenant(bed);
let options;
beforeAll(async () => {
  const bin = bed.folder();
  symlinkSync(CLI, join(bin, "kubebundle"));
  const cwd = bed.files({ "manifests.yaml": "" });
  options = {
    cwd,
    env: {
      ...bed.env,
      HOME: bed.folder(),
      PATH: `${bin}${delimiter}${process.env.PATH}`,
      KUBECONFIG: tenant.management.kubeconfigPath,
    },
  };
  await tenant.bundle("calico");
});

// zsh completes only at a terminal, so its two ways of offering are played here.
const SHELLS = {
  bash: `source "$SCRIPT"; COMP_LINE=$LINE COMP_POINT=\${#LINE}; _kubebundle; printf '%s\\n' "\${COMPREPLY[@]}"`,
  zsh: `compdef() {}; compadd() { print -l -- \${(P)2} }; _files() {}; source "$SCRIPT"; words=("\${(@s: :)LINE}"); CURRENT=$#words; _kubebundle`,
  fish: `source "$SCRIPT"; complete -C "$LINE"`,
};

it.each(Object.keys(SHELLS))("completes commands, flags, choices and resources in %s", async (shell) => {
  const path = shell === "bash" ? shell : await program(shell);
  const script = await output("kubebundle", ["completion", shell], options);
  const SCRIPT = join(bed.files({ script }), "script");
  const offers = async (line) =>
    (
      await output(path, ["-c", SHELLS[shell]], {
        ...options,
        env: { ...options.env, SCRIPT, LINE: `kubebundle ${line}` },
      })
    )
      .split("\n")
      .filter(Boolean)
      .sort();
  expect(await offers("pu")).toEqual(["pull", "push"]);
  expect(await offers("migrate oci")).toEqual(["ocirepository"]);
  expect(await offers("push . --no-")).toEqual(["--no-lint"]);
  expect(await offers("status -o ")).toEqual(["json", "text"]);
  expect(await offers("status --output=j")).toEqual([shell === "bash" ? "json" : "--output=json"]);
  expect(await offers(`suspend -n ${tenant.namespace} `)).toEqual(["bundle/calico"]);
  // The other two leave files to the shell itself.
  expect(await offers("lint man")).toEqual(shell === "fish" ? ["manifests.yaml"] : []);
});
