import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

// Nothing asserts on speed, so the timeouts only have to outlast a slow machine.
const project = (name, more = {}) => ({
  test: { name, include: [`test/${name}/**/*.test.ts`], testTimeout: 180_000, hookTimeout: 240_000, ...more },
});
const withServers = { globalSetup: "test/support/shared-servers.ts" };

const MODES = {
  package: { projects: [project("package", { ...withServers, testTimeout: 600_000 })] },
  // The files take turns with the one cluster. Their tests mostly wait for the kubelet, so many run at once.
  cluster: {
    maxWorkers: 1,
    projects: [
      project("cluster", {
        testTimeout: 400_000,
        maxConcurrency: 10,
        env: { KUBEBUNDLE_WAIT_MS: process.env.KUBEBUNDLE_WAIT_MS ?? "180000" },
      }),
    ],
  },
};

/** These files start first, so that none of them still runs alone at the end. */
const LONGEST = ["signatures", "demo", "install", "restore", "fleet-commands", "shards", "crash", "replicas"];

class LongestFirst extends BaseSequencer {
  async sort(files) {
    const isLong = ({ moduleId }) =>
      LONGEST.some((name) => new RegExp(`/e2e/.*/${name}.test.ts$`).test(moduleId));
    return (await super.sort(files)).sort((left, right) => isLong(right) - isLong(left));
  }
}

const DEFAULT_MODE = {
  // End-to-end tests often wait, so it takes four files at a time to keep two cores busy.
  maxWorkers: 4,
  sequence: { sequencer: LongestFirst },
  // Without isolation a worker loads the source once, and not again for each file. So end-to-end tests cannot use vi.mock.
  projects: [project("unit"), project("e2e", { ...withServers, isolate: false })],
};

export default defineConfig(({ mode }) => ({ test: { maxWorkers: 2, ...(MODES[mode] ?? DEFAULT_MODE) } }));
