import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ifPresent } from "../../src/base/disk.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import { CONFIG_MAP } from "../../src/kube/resource-types.ts";
import { listAll } from "../../src/kube/watch.ts";
import { DAEMON_SET } from "../../test/bed/nodes.ts";
import type { Relay } from "../../test/bed/relay.ts";
import type { Dice } from "./dice.ts";
import { NAMESPACE, releaseNumberIn } from "./releases.ts";
import type { Site, World } from "./world.ts";

export interface Fault {
  name: string;
  /** The slow ones are rarer. */
  weight: number;
  hidesGrowth?: boolean;
  strike(world: World, site: Site, dice: Dice): Promise<unknown>;
}

const [SETTINGS, AGENT] = [
  { namespace: NAMESPACE, name: "settings" },
  { namespace: NAMESPACE, name: "agent" },
];

export const FAULTS: Fault[] = [
  {
    name: "kill the controller",
    weight: 6,
    hidesGrowth: true,
    async strike(world) {
      await world.controller.daemon.stop();
      await world.startController();
    },
  },
  { name: "restart a workload API server", weight: 1, strike: (_world, site) => restart(site) },
  { name: "restart the management API server", weight: 1, strike: ({ management }) => restart(management) },
  {
    name: "restart the registry",
    weight: 2,
    strike: ({ registry }) => registry.stop().then(() => registry.start()),
  },
  {
    name: "cut connections",
    weight: 6,
    async strike(world, site, dice) {
      const way = anyWay(world, site, dice);
      way.goDown();
      await sleep(dice.below(800));
      way.isDown = false;
    },
  },
  {
    name: "stall connections",
    weight: 2,
    strike: (world, site, dice) => Promise.resolve(anyWay(world, site, dice)).then((way) => way.goSilent()),
  },
  { name: "corrupt the store", weight: 2, strike: ({ controller }) => corrupt(controller.storageDir) },
  {
    name: "wipe the store",
    weight: 2,
    hidesGrowth: true,
    strike: ({ controller }) => rm(controller.storageDir, { recursive: true, force: true, maxRetries: 5 }),
  },
  { name: "rotate a cluster's token", weight: 3, strike: (world, site) => world.rotateToken(site) },
  { name: "rotate the registry's password", weight: 2, strike: (world) => world.rotatePassword() },
  { name: "back up the management cluster", weight: 1, strike: (world) => world.backUp() },
  { name: "restore the management cluster", weight: 1, strike: (world) => world.restore() },
  {
    name: "pause a Cluster, or end the pause",
    weight: 4,
    strike(world, site) {
      const paused = world.sites.find((other) => world.isPaused(other));
      return world.setPaused(paused ?? site, !paused);
    },
  },
  { name: "move a Secret to another add-on", weight: 2, strike: (world) => world.movingSecret.move() },
  {
    name: "edit an object by hand",
    weight: 4,
    strike: (_world, { cluster: { api } }, dice) =>
      (dice.below(2)
        ? api.patch(CONFIG_MAP, SETTINGS, { data: { release: "edited" } }, { fieldManager: "person" })
        : api.patch(
            DAEMON_SET,
            AGENT,
            [{ op: "replace", path: "/spec/template/spec/containers/0/image", value: "edited" }],
            { fieldManager: "person" },
          )
      ).catch((error: unknown) => {
        if (!hasStatus(error, 404)) throw error;
      }),
  },
  {
    name: "delete an object by hand",
    weight: 3,
    strike(_world, { cluster: { api } }, dice) {
      const [type, metadata] = dice.pick([
        [CONFIG_MAP, SETTINGS],
        [DAEMON_SET, AGENT],
      ] as const);
      return api.delete(type, { ...type, metadata });
    },
  },
];

function anyWay({ management, registryWay }: World, site: Site, dice: Dice): Relay {
  return dice.pick([site.way, site.way, management.way, registryWay]);
}

async function restart({ cluster, way, restarts }: Site): Promise<void> {
  await cluster.server.stop();
  way.goDown();
  await cluster.server.start();
  const { objects } = await listAll(cluster.api, { type: CONFIG_MAP, namespace: NAMESPACE });
  restarts.set(
    (await cluster.writes()).length,
    Math.max(0, ...objects.map(({ metadata }) => releaseNumberIn(metadata.name) ?? 0)),
  );
  way.isDown = false;
}

async function corrupt(folder: string): Promise<void> {
  for (const name of (await ifPresent(readdir(folder, { recursive: true }))) ?? []) {
    const bytes = name.endsWith(".tar.gz") ? await ifPresent(readFile(join(folder, name))) : undefined;
    if (bytes)
      await ifPresent(
        writeFile(
          join(folder, name),
          bytes.map((byte) => byte + 1),
          { flag: "r+" },
        ),
      );
  }
}
