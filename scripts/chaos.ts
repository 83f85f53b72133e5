// `npm run chaos`: rolls releases out to real API servers (chaos/environment.ts) while it injects random
// faults (chaos/faults.ts). After each fault and each round, chaos/checker.ts verifies the safety rules. The
// same seed injects the same faults.

import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { messageOf } from "../src/base/failure.ts";
import { TestBed } from "../test/bed/bed.ts";
import { SafetyChecker } from "./chaos/checker.ts";
import { Environment } from "./chaos/environment.ts";
import { FAULTS } from "./chaos/faults.ts";
import { GrowthMonitor } from "./chaos/growth.ts";
import { approveNewest } from "./chaos/operator.ts";
import { SeededRandom } from "./chaos/random.ts";

const FAULTS_PER_RELEASE = 5;
const FAULTS_PER_ROUND = 100;
const MAX_DELAY_MS = 1000;

const { values } = parseArgs({
  options: {
    seed: { type: "string", default: "1" },
    faults: { type: "string", default: "100" },
    soak: { type: "string", default: "0" },
  },
});
const faults = Number(values.faults);
const soakMinutes = Number(values.soak);
if (!(Number.isInteger(faults) && faults > 0 && soakMinutes >= 0)) {
  console.error("usage: npm run chaos -- [--seed TEXT] [--faults N | --soak MINUTES]");
  process.exit(2);
}

const bed = new TestBed();
process.on("SIGINT", () => void bed.stop().then(() => process.exit(130)));
const random = new SeededRandom(values.seed);
const env = await Environment.start(bed);
const history: string[] = [];
try {
  const checker = new SafetyChecker(env);
  await checker.untilConverged();
  for (const { cluster } of env.sites) await env.movingSecret.fillIn(cluster);
  await env.backUp();
  checker.watch();
  // A soak measures the growth of one process and its store, so it skips the faults that restart or wipe
  // them.
  const growth = soakMinutes > 0 ? new GrowthMonitor(env) : undefined;
  const nextFault = random.shuffled(
    FAULTS.filter(({ hidesGrowth }) => !(growth && hidesGrowth)).flatMap((fault) =>
      Array<typeof fault>(fault.weight).fill(fault),
    ),
  );
  const nextQuality = random.shuffled([
    "good",
    "good",
    "good",
    "broken",
    "broken",
    "unsigned",
    "forged",
  ] as const);
  const endMs = Date.now() + soakMinutes * 60_000;
  const counts = new Map<string, number>();
  for (let done = 0; growth ? Date.now() < endMs : done < faults;) {
    const roundEnd = growth ? done + FAULTS_PER_ROUND : Math.min(done + FAULTS_PER_ROUND, faults);
    for (; done < roundEnd; done++) {
      const remaining = roundEnd - done - 1;
      // The last release of a round is a good one, and some faults are injected during its rollout.
      if (remaining > 0 && (remaining % FAULTS_PER_RELEASE === 0 || remaining === faults - 1))
        history.push(
          await env.publish(remaining <= FAULTS_PER_RELEASE ? "good" : nextQuality(), random.below(2) === 0),
        );
      const fault = nextFault();
      const site = random.pick(env.sites);
      history.push(`${fault.name} (${site.name})`);
      counts.set(fault.name, (counts.get(fault.name) ?? 0) + 1);
      await fault.inject(env, site, random);
      await sleep(random.below(MAX_DELAY_MS));
      await checker.checkServing();
      await approveNewest(env);
    }
    for (const site of env.sites) await env.setPaused(site, false);
    const startMs = Date.now();
    await checker.untilConverged();
    console.log(
      `${done} faults: converged in ${((Date.now() - startMs) / 1000).toFixed(1)} s; so far ${await checker.checkWrites()}`,
    );
  }
  for (const [name, count] of [...counts].sort()) console.log(`${String(count).padStart(5)}  ${name}`);
  if (growth) console.log(growth.check());
  console.log(`No violation with seed ${values.seed}.`);
} catch (error) {
  console.error(
    [
      env.controller.daemon.log.slice(-6000),
      ...history.slice(-20),
      `Seed ${values.seed}: ${messageOf(error)}`,
    ].join("\n"),
  );
  process.exitCode = 1;
}
await bed.stop();
process.exit();
