import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { messageOf } from "../src/base/failure.ts";
import { TestBed } from "../test/bed/bed.ts";
import { Dice } from "./chaos/dice.ts";
import { FAULTS } from "./chaos/faults.ts";
import { Growth } from "./chaos/growth.ts";
import { approveNewest } from "./chaos/operator.ts";
import { Referee } from "./chaos/referee.ts";
import { World } from "./chaos/world.ts";

const FAULTS_PER_RELEASE = 5;
const FAULTS_PER_ROUND = 100;
const LONGEST_CALM_MS = 1000;

const { values } = parseArgs({
  options: {
    seed: { type: "string", default: "1" },
    faults: { type: "string", default: "100" },
    soak: { type: "string", default: "0" },
  },
});
const [faults, soakMinutes] = [Number(values.faults), Number(values.soak)];
if (!(Number.isInteger(faults) && faults > 0 && soakMinutes >= 0)) {
  console.error("usage: npm run chaos -- [--seed TEXT] [--faults N | --soak MINUTES]");
  process.exit(2);
}

const bed = new TestBed();
process.on("SIGINT", () => void bed.stop().then(() => process.exit(130)));
const dice = new Dice(values.seed);
const world = await World.start(bed);
const story: string[] = [];
try {
  const referee = new Referee(world);
  await referee.untilConverged();
  for (const { cluster } of world.sites) await world.movingSecret.fillIn(cluster);
  await world.backUp();
  referee.follow();
  // A soak is about one process and its store, so neither starts afresh.
  const growth = soakMinutes > 0 ? new Growth(world) : undefined;
  const nextFault = dice.dealer(
    FAULTS.filter(({ hidesGrowth }) => !(growth && hidesGrowth)).flatMap((fault) =>
      Array<typeof fault>(fault.weight).fill(fault),
    ),
  );
  const nextNature = dice.dealer(["good", "good", "good", "broken", "broken", "unsigned", "forged"] as const);
  const endMs = Date.now() + soakMinutes * 60_000;
  const counts = new Map<string, number>();
  for (let done = 0; growth ? Date.now() < endMs : done < faults;) {
    const roundEnd = growth ? done + FAULTS_PER_ROUND : Math.min(done + FAULTS_PER_ROUND, faults);
    for (; done < roundEnd; done++) {
      const left = roundEnd - done - 1;
      // A round's last release is a good one, and has faults of its own to get through.
      if (left > 0 && (left % FAULTS_PER_RELEASE === 0 || left === faults - 1))
        story.push(await world.ship(left <= FAULTS_PER_RELEASE ? "good" : nextNature(), dice.below(2) === 0));
      const fault = nextFault();
      const site = dice.pick(world.sites);
      story.push(`${fault.name} (${site.name})`);
      counts.set(fault.name, (counts.get(fault.name) ?? 0) + 1);
      await fault.strike(world, site, dice);
      await sleep(dice.below(LONGEST_CALM_MS));
      await referee.checkServing();
      await approveNewest(world);
    }
    for (const site of world.sites) await world.setPaused(site, false);
    const startMs = Date.now();
    await referee.untilConverged();
    console.log(
      `${done} faults: converged in ${((Date.now() - startMs) / 1000).toFixed(1)} s; so far ${await referee.checkWrites()}`,
    );
  }
  for (const [name, count] of [...counts].sort()) console.log(`${String(count).padStart(5)}  ${name}`);
  if (growth) console.log(growth.judge());
  console.log(`No violation with seed ${values.seed}.`);
} catch (error) {
  console.error(
    [
      world.controller.daemon.log.slice(-6000),
      ...story.slice(-20),
      `Seed ${values.seed}: ${messageOf(error)}`,
    ].join("\n"),
  );
  process.exitCode = 1;
}
await bed.stop();
process.exit();
