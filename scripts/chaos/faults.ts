import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ifPresent } from "../../src/base/disk.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import { CONFIG_MAP } from "../../src/kube/resource-types.ts";
import { listAll } from "../../src/kube/watch.ts";
import { DAEMON_SET } from "../../test/bed/nodes.ts";
import type { Relay } from "../../test/bed/relay.ts";
import type { Environment, Site } from "./environment.ts";
import type { SeededRandom } from "./random.ts";
import { NAMESPACE, releaseNumberIn } from "./releases.ts";

export interface Fault {
  name: string;
  /** The relative frequency of the fault. Slow faults have a lower weight. */
  weight: number;
  /** The fault resets the controller's memory or store, so a soak skips it. */
  hidesGrowth?: boolean;
  inject(env: Environment, site: Site, random: SeededRandom): Promise<unknown>;
}

const SETTINGS = { namespace: NAMESPACE, name: "settings" };
const AGENT = { namespace: NAMESPACE, name: "agent" };

export const FAULTS: Fault[] = [
  {
    name: "kill the controller",
    weight: 6,
    hidesGrowth: true,
    async inject(env) {
      await env.controller.daemon.stop();
      await env.startController();
    },
  },
  { name: "restart a workload API server", weight: 1, inject: (_env, site) => restart(site) },
  { name: "restart the management API server", weight: 1, inject: ({ management }) => restart(management) },
  {
    name: "restart the registry",
    weight: 2,
    inject: ({ registry }) => registry.stop().then(() => registry.start()),
  },
  {
    name: "cut connections",
    weight: 6,
    async inject(env, site, random) {
      const relay = anyRelay(env, site, random);
      relay.goDown();
      await sleep(random.below(800));
      relay.isDown = false;
    },
  },
  {
    name: "stall connections",
    weight: 2,
    inject: (env, site, random) =>
      Promise.resolve(anyRelay(env, site, random)).then((relay) => relay.goSilent()),
  },
  { name: "corrupt the store", weight: 2, inject: ({ controller }) => corrupt(controller.storageDir) },
  {
    name: "wipe the store",
    weight: 2,
    hidesGrowth: true,
    inject: ({ controller }) => rm(controller.storageDir, { recursive: true, force: true, maxRetries: 5 }),
  },
  { name: "rotate a cluster's token", weight: 3, inject: (env, site) => env.rotateToken(site) },
  { name: "rotate the registry's password", weight: 2, inject: (env) => env.rotatePassword() },
  { name: "back up the management cluster", weight: 1, inject: (env) => env.backUp() },
  { name: "restore the management cluster", weight: 1, inject: (env) => env.restore() },
  {
    name: "pause a Cluster, or end the pause",
    weight: 4,
    inject(env, site) {
      const paused = env.sites.find((other) => env.isPaused(other));
      return env.setPaused(paused ?? site, !paused);
    },
  },
  { name: "move a Secret to another add-on", weight: 2, inject: (env) => env.movingSecret.move() },
  {
    name: "edit an object by hand",
    weight: 4,
    inject: (_env, { cluster: { api } }, random) =>
      (random.below(2)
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
    inject(_env, { cluster: { api } }, random) {
      const [type, metadata] = random.pick([
        [CONFIG_MAP, SETTINGS],
        [DAEMON_SET, AGENT],
      ] as const);
      return api.delete(type, { ...type, metadata });
    },
  },
];

function anyRelay({ management, registryRelay }: Environment, site: Site, random: SeededRandom): Relay {
  return random.pick([site.relay, site.relay, management.relay, registryRelay]);
}

async function restart({ cluster, relay, restarts }: Site): Promise<void> {
  await cluster.server.stop();
  relay.goDown();
  await cluster.server.start();
  const { objects } = await listAll(cluster.api, { type: CONFIG_MAP, namespace: NAMESPACE });
  restarts.set(
    (await cluster.writes()).length,
    Math.max(0, ...objects.map(({ metadata }) => releaseNumberIn(metadata.name) ?? 0)),
  );
  relay.isDown = false;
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
