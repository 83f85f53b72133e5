import { execFile } from "node:child_process";
import { accessSync, constants, existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, rm } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { lock } from "proper-lockfile";
import { writeFileAtomically } from "../../src/base/disk.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const TOOLS = join(ROOT, ".tools");
const execute = promisify(execFile);

interface Program {
  /** The executable's name, where it is not the key. */
  file?: string;
  /** A conda-forge package at a pinned version, or else a Debian package. */
  conda?: string;
  debian?: string;
  /** Where the Debian package puts it, if not in usr/bin. */
  folder?: string;
  /** Few tests need it, so it is installed only when one asks. */
  isRare?: boolean;
  /** A copy on PATH is used only if these arguments print a version that the tests can work with. */
  version: [args: string[], accepted: RegExp];
}

const PROGRAMS = {
  etcd: { conda: "etcd=3.4.16", version: [["--version"], /Version: 3\.[4-9]/] },
  "kube-apiserver": { conda: "kubernetes-server=1.34.3", version: [["--version"], /v1\.3[4-9]/] },
  "kube-apiserver-1.33": {
    file: "kube-apiserver",
    conda: "kubernetes-server=1.33.4",
    version: [["--version"], /v1\.33/],
  },
  kubectl: {
    conda: "kubernetes-client=1.34.3",
    version: [["version", "--client"], /Client Version: v1\.3[4-9]/],
  },
  registry: { file: "docker-registry", debian: "docker-registry", version: [["--version"], / v?2\.8/] },
  flux: { conda: "flux=2.8.8", version: [["--version"], /flux version 2\.8/] },
  oras: { conda: "oras=1.2.3", version: [["version"], /Version:\s+1\.[2-9]/] },
  crane: { conda: "crane=0.21.6", version: [["version"], /\b0\.2\d/] },
  helm: { conda: "kubernetes-helm=4.2.0", version: [["version"], /Version:"v4\./] },
  kustomize: { conda: "kustomize=5.8.1", version: [["version"], /^v?5\.[7-9]/] },
  zstd: { conda: "zstd=1.5.7", version: [["--version"], /v1\.[4-9]/] },
  openssl: { conda: "openssl=3", version: [["version"], /^OpenSSL 3/] },
  "node-20": { file: "node", conda: "nodejs=20.20.2", version: [["--version"], /^v20\./] },
  "node-24": { file: "node", conda: "nodejs=24.16.0", version: [["--version"], /^v24\./] },
  "cosign-2": { file: "cosign", conda: "cosign=2.6.0", version: [["version"], /GitVersion:\s+v?2\.6/] },
  "cosign-3": { file: "cosign", conda: "cosign=3.0.4", version: [["version"], /GitVersion:\s+v?3\.0/] },
  promtool: { debian: "prometheus", isRare: true, version: [["--version"], /version [23]\./] },
  prometheus: { debian: "prometheus", isRare: true, version: [["--version"], /version [23]\./] },
  chromium: {
    debian: "chromium",
    folder: "usr/lib/chromium",
    isRare: true,
    version: [["--version"], /^Chromium 1[3-9]\d/],
  },
  nginx: { debian: "nginx", folder: "usr/sbin", isRare: true, version: [["-v"], /nginx\/1\./] },
  wrk: { debian: "wrk", isRare: true, version: [["--version"], /^wrk /] },
  runc: { debian: "runc", folder: "usr/sbin", isRare: true, version: [["--version"], /^runc version 1\./] },
  zsh: { conda: "zsh=5.9", isRare: true, version: [["--version"], /^zsh 5\./] },
  fish: { conda: "fish=4", isRare: true, version: [["--version"], /version [34]\./] },
} satisfies Record<string, Program>;

export type ProgramName = keyof typeof PROGRAMS;
export const COMMON_PROGRAMS = Object.entries<Program>(PROGRAMS).flatMap(([name, { isRare }]) =>
  isRare ? [] : [name as ProgramName],
);

export class MissingProgram extends Error {}

const found = new Map<ProgramName, Promise<string>>();

/** The path of a program: from PATH, or else installed into .tools/. */
export function program(name: ProgramName): Promise<string> {
  const path = found.get(name) ?? locate(name);
  found.set(name, path);
  return path;
}

async function locate(name: ProgramName): Promise<string> {
  const { file = name, conda, debian, folder = "usr/bin", version }: Program = PROGRAMS[name];
  const candidate = onPath(file);
  if (candidate) {
    const printed = await execute(candidate, version[0], { timeout: 20_000 }).catch(() => undefined);
    if (printed && version[1].test(printed.stdout + printed.stderr)) return candidate;
  }

  const prefix = join(TOOLS, (conda ?? debian ?? name).replace("=", "-"));
  const path = join(prefix, conda ? "bin" : "launcher", file);
  if (isExecutable(path)) return path;
  await mkdir(TOOLS, { recursive: true });
  const unlock = await lock(TOOLS, {
    lockfilePath: join(TOOLS, "lock"),
    stale: 30_000,
    retries: { retries: 2000, maxTimeout: 500, minTimeout: 100 },
  });
  try {
    if (isExecutable(path)) return path;
    if (conda) await installFromConda(conda, prefix);
    else {
      // The launchers' folder is made last, and one package may hold several programs.
      if (!existsSync(dirname(path))) await installFromDebian(debian ?? name, prefix);
      await writeFileAtomically(path, launcherOf(join(folder, file)), 0o755);
    }
    return path;
  } catch (error) {
    await rm(prefix, { recursive: true, force: true });
    const source = conda ? `conda-forge's ${conda}` : `Debian's ${debian ?? name} package`;
    throw new MissingProgram(
      `${file} is needed and cannot be installed: ${(error as Error).message.trim()}\nPut ${source} on PATH.`,
    );
  } finally {
    await unlock();
  }
}

async function installFromConda(spec: string, prefix: string): Promise<void> {
  const installer = ["micromamba", "mamba", "conda"].map(onPath).find(Boolean);
  if (!installer) throw new Error("none of micromamba, mamba and conda is on PATH; install one of them.");
  console.error(`Installing ${spec} into .tools/`);
  await rm(prefix, { recursive: true, force: true });
  await execute(installer, [
    "create",
    "--yes",
    "--quiet",
    "--prefix",
    prefix,
    "--override-channels",
    "--channel",
    "conda-forge",
    spec,
  ]);
}

/** Needs no root: the package, and those of its dependencies that this machine lacks, are unpacked under `prefix`. */
async function installFromDebian(name: string, prefix: string): Promise<void> {
  if (!onPath("apt-get")) throw new Error("apt-get is not on PATH.");
  console.error(`Installing ${name} into .tools/`);
  const work = await mkdtemp(join(TOOLS, "apt-"));
  const download = async (options: string[]): Promise<void> => {
    const { stdout } = await execute("apt-get", [
      ...options,
      "install",
      "--simulate",
      "--no-install-recommends",
      name,
    ]);
    const missing = [...stdout.matchAll(/^Inst (\S+)/gm)].map(([, other = ""]) => other);
    await execute("apt-get", [...options, "download", ...new Set([name, ...missing])], { cwd: work });
  };
  try {
    await download([]).catch(async () => {
      await mkdir(join(work, "lists/partial"), { recursive: true });
      const own = [`Dir::State::Lists=${work}/lists`, `Dir::Cache=${work}`, "Debug::NoLocking=1"].flatMap(
        (option) => ["-o", option],
      );
      // One unreachable source makes the update fail even though the others were read.
      await execute("apt-get", [...own, "update"]).catch(() => undefined);
      await download(own);
    });
    await rm(prefix, { recursive: true, force: true });
    for (const archive of await readdir(work))
      if (archive.endsWith(".deb")) await execute("dpkg", ["-x", join(work, archive), prefix]);
  } finally {
    await rm(work, { recursive: true, force: true });
  }
}

function launcherOf(executable: string): string {
  return `#!/bin/sh
root="\${0%/*}/.."
for libraries in "$root"/lib/*-linux-gnu "$root"/usr/lib/*-linux-gnu "$root"/usr/lib/*-linux-gnu/pulseaudio; do
  export LD_LIBRARY_PATH="$libraries\${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
exec "$root/${executable}" "$@"
`;
}

function onPath(file: string): string | undefined {
  return (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, file))
    .find(isExecutable);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
