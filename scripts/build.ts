import { copyFile, rm } from "node:fs/promises";
import { build } from "esbuild";
import manifest from "../package.json" with { type: "json" };

await rm("dist", { recursive: true, force: true });
await build({
  entryPoints: { bundle: "cli/bundle.ts", index: "src/index.ts", client: "src/client.ts" },
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.20",
  external: Object.keys(manifest.dependencies),
  logLevel: "warning",
});
// The compressor is built in, so that no install can change the digest of a bundle. Its licence goes with it.
await copyFile("node_modules/libdeflate/LICENSE.txt", "dist/LICENSE-libdeflate.txt");
