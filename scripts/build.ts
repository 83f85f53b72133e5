import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { build, type BuildOptions, type Plugin } from "esbuild";
import manifest from "../package.json" with { type: "json" };

/** These packages are large and seldom needed, so the CLI imports them from node_modules on demand. */
const NOT_BUNDLED_IN_CLI = ["@kubernetes/client-node", "@sigstore/*"];

/**
 * Replaces undici's index with only the exports that we use. The index also loads fetch, WebSocket and mocks, which
 * takes most of undici's start-up time. This relies on undici's internal files, so package.json pins its version.
 */
const UNDICI_DISPATCHERS_ONLY: Plugin = {
  name: "undici",
  setup(builder) {
    builder.onLoad({ filter: /node_modules\/undici\/index\.js$/ }, () => ({
      contents: `
        Object.assign(require("./lib/dispatcher/dispatcher").prototype, require("./lib/api"));
        export { default as Agent } from "./lib/dispatcher/agent";
        export { default as ProxyAgent } from "./lib/dispatcher/proxy-agent";
        export { default as EnvHttpProxyAgent } from "./lib/dispatcher/env-http-proxy-agent";
        export function request(url, { dispatcher = require("./lib/global").getGlobalDispatcher(), ...options }) {
          const { origin, pathname, search } = new URL(url);
          return dispatcher.request({ method: "GET", ...options, origin, path: pathname + search });
        }`,
    }));
  },
};

const common = {
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.20",
  logLevel: "warning",
  metafile: true,
} satisfies BuildOptions;

await rm("dist", { recursive: true, force: true });
// libdeflate is bundled into both the CLI and the library, and is not a runtime dependency. An install can then
// never get another version of it, which would change the digests of bundles.
const [cli] = await Promise.all([
  // The CLI bundles its libraries, because loading them file by file would take most of a short command's time.
  build({
    ...common,
    entryPoints: { bundle: "cli/bundle.ts", thread: "cli/thread.ts" },
    external: NOT_BUNDLED_IN_CLI,
    plugins: [UNDICI_DISPATCHERS_ONLY],
    minifyWhitespace: true,
    minifySyntax: true,
    banner: {
      js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
    },
  }),
  build({
    ...common,
    entryPoints: { index: "src/index.ts", client: "src/client.ts" },
    chunkNames: "library/[name]-[hash]",
    external: Object.keys(manifest.dependencies),
  }),
  build({
    entryPoints: ["main.ts", "style.css", "index.html"].map((name) => `cli/ui/page/${name}`),
    outdir: "dist/ui",
    bundle: true,
    format: "esm",
    loader: { ".html": "copy" },
    logLevel: "warning",
  }),
]);
await writeFile("dist/LICENSES.txt", await licencesOf(Object.keys(cli.metafile.inputs)));

async function licencesOf(inputs: string[]): Promise<string> {
  const folders = new Set(
    inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []),
  );
  const texts = [...folders].sort().map(async (folder) => {
    const { name, version, license } = JSON.parse(await readFile(`${folder}/package.json`, "utf8")) as Record<
      string,
      string
    >;
    const files = (await readdir(folder)).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    const notices = await Promise.all(files.map((file) => readFile(`${folder}/${file}`, "utf8")));
    return [[name, version, license].join(" "), ...notices].join("\n\n");
  });
  return (await Promise.all(texts)).join(`\n${"-".repeat(80)}\n`);
}
