import { cpSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { run } from "../../bed/processes.ts";
import { ROOT } from "../../bed/programs.ts";
import { useBed } from "../../support/files.ts";

const bed = useBed();
const DEMO = ["--import", "tsx", "scripts/demo.ts"];
const leftBehind = (folder) => readdirSync(folder).filter((name) => name.startsWith("kubebundle"));

it("shows a fleet, a canary, a prune and a rollback, stays up with --keep, and cleans up on Ctrl-C", async () => {
  const TMPDIR = bed.folder();
  const demo = bed.daemon(process.execPath, [...DEMO, "--keep"], { cwd: ROOT, env: { TMPDIR } });
  await demo.ready(() => demo.log.includes("export PATH"));
  const fleets = [
    ...demo.log.matchAll(
      /^canary \S+:(\S+) 10.1.0.0.16\nprod-1 \S+:(\S+) 10.2.0.0.16\nprod-2 \S+:(\S+) 10.3.0.0.16$/gm,
    ),
  ];
  expect(fleets.map((match) => match.slice(1).join(" "))).toEqual([
    "3.9 3.9 3.9",
    "3.10 3.9 3.9",
    "3.10 3.10 3.10",
    "3.10 3.10 3.10",
  ]);
  expect(demo.log).toMatch(
    /- ConfigMap node-agent.legacy-settings.*get configmaps\nNAME.*\nsettings .*RolloutFailed.*canary and is rolled back/s,
  );
  const registry = `http://${/oci:\/\/([\d.:]+)/.exec(demo.log)[1]}/v2/`;
  expect((await fetch(registry)).status).toBe(200);

  expect(await demo.stop("SIGINT")).toBe(0);
  await expect(fetch(registry)).rejects.toThrow();
  expect(leftBehind(TMPDIR)).toEqual([]);
});

it("says so where no control plane can be had, and runs on an OCI layout", async () => {
  const checkout = bed.folder();
  const PATH = bed.folder();
  const TMPDIR = bed.folder();
  for (const name of ["scripts", "test/bed", "package.json"])
    cpSync(join(ROOT, name), join(checkout, name), { recursive: true });
  for (const name of ["node_modules", "src", "schemas", "dist", "examples"])
    symlinkSync(join(ROOT, name), join(checkout, name));
  for (const [name, path] of Object.entries({ node: process.execPath, cat: "/bin/cat", ls: "/bin/ls" }))
    symlinkSync(path, join(PATH, name));

  const { code, stdout } = await run(process.execPath, DEMO, { cwd: checkout, env: { PATH, TMPDIR } });
  expect(stdout).toMatch(
    /No control plane can be started.*etcd is needed.*micromamba.*bundle push.*bundle serve.*bundle fetch.*agent\.yaml/s,
  );
  expect([code, leftBehind(TMPDIR)]).toEqual([0, []]);
});
