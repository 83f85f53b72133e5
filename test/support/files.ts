import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { pack } from "tar-stream";
import { afterAll, inject } from "vitest";
import { writeYaml } from "../../src/manifest/yaml/write.ts";
import { CLI, TestBed } from "../bed/bed.ts";
import { run } from "../bed/processes.ts";
import { ROOT } from "../bed/programs.ts";

/** A test bed for one test file, with the CLI and a way to make folders of files. */
export function useBed() {
  const bed = new TestBed();
  Object.assign(bed.env, inject("builders"));
  // Library calls in this process must not read the user's own credentials either.
  Object.assign(process.env, {
    DOCKER_CONFIG: bed.env.DOCKER_CONFIG,
    XDG_STATE_HOME: bed.env.XDG_STATE_HOME,
  });
  afterAll(() => bed.stop());
  const bundle = (args, options = {}) =>
    run(process.execPath, [CLI, ...args], { ...options, env: { ...bed.env, ...options.env } });
  return Object.assign(bed, {
    bundle,
    /** Runs a command that must succeed with `-o json`, and gives the result. */
    async json(args, options = {}) {
      const { code, stdout, stderr } = await bundle([...args, "-o", "json"], options);
      if (code !== 0) throw new Error(`bundle ${args.join(" ")} exited with ${code}: ${stderr}`);
      return JSON.parse(stdout);
    },
    files: (files) => writeFiles(bed.folder(), files),
  });
}

/** A list is written as YAML documents. */
export function writeFiles(folder, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), Array.isArray(content) ? writeYaml(content) : content);
  }
  return folder;
}

export function readFiles(folder) {
  const paths = readdirSync(folder, { recursive: true }).filter((path) =>
    statSync(join(folder, path)).isFile(),
  );
  return Object.fromEntries(paths.map((path) => [path, readFileSync(join(folder, path), "utf8")]));
}

export function toTree(files) {
  const toData = (content) => Buffer.from(Array.isArray(content) ? writeYaml(content) : content);
  return new Map(
    Object.entries(files).map(([path, content]) => [path, { data: toData(content), executable: false }]),
  );
}

export function fromTree(tree) {
  return Object.fromEntries([...tree].map(([path, { data }]) => [path, Buffer.from(data).toString()]));
}

/** A tar of any entries at all, such as our own packer would never write. */
export async function rawTar(entries) {
  const tar = pack();
  for (const { content, ...header } of entries) tar.entry(header, content);
  tar.finalize();
  const chunks = [];
  for await (const chunk of tar) chunks.push(chunk);
  return Buffer.concat(chunks);
}

export async function rawTarball(entries) {
  return gzipSync(await rawTar(entries));
}

/** A file of the corpus of real manifests, if that is at hand. */
export function findInCorpus(path) {
  const file = resolve(ROOT, process.env.KUBEBUNDLE_CORPUS ?? "../shared/data", path);
  if (existsSync(file)) return file;
  console.warn(`Going without ${path}: set KUBEBUNDLE_CORPUS to the folder that holds it.`);
  return undefined;
}

/** Without the corpus the test is skipped. */
export function corpusFile(context, path) {
  return findInCorpus(path) ?? context.skip(`${path} is not in KUBEBUNDLE_CORPUS`);
}
