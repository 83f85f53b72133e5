// `npm run bench`: runs the benchmarks in bench/, and prints each figure with its target. Most compare
// kubebundle with a baseline that runs on the same machine.

import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import { formatTable } from "../cli/output/print.ts";
import { benchDeployments, benchServers } from "./bench/applying.ts";
import { benchPush, benchVersion } from "./bench/commands.ts";
import { benchFleet } from "./bench/fleet.ts";
import type { Figure } from "./bench/measure.ts";
import { benchDelay, benchDownloads } from "./bench/serving.ts";
import { benchBundles } from "./bench/sources.ts";

const BENCHMARKS: Record<string, (runs: number) => Promise<Figure[]>> = {
  version: benchVersion,
  push: benchPush,
  downloads: benchDownloads,
  delay: benchDelay,
  bundles: benchBundles,
  deployments: benchDeployments,
  servers: benchServers,
  fleet: benchFleet,
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { runs: { type: "string", default: "3" } },
});
const runs = Number(values.runs);
if (positionals.some((name) => !Object.hasOwn(BENCHMARKS, name)) || !Number.isInteger(runs) || runs < 1) {
  console.error(`usage: npm run bench -- [--runs N] [${Object.keys(BENCHMARKS).join(" ")}]`);
  process.exit(2);
}

console.log(`Node ${process.version}, ${availableParallelism()} cores`);
for (const [name, bench] of Object.entries(BENCHMARKS)) {
  if (positionals.length > 0 && !positionals.includes(name)) continue;
  const rows = (await bench(runs)).map(({ what, measured, target }) => [
    what,
    measured,
    target ? `${target.isMet ? "met" : "MISSED"}: ${target.text}` : "",
  ]);
  console.log(`\n${formatTable(rows)}`);
}
