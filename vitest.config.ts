import { defineConfig } from "vitest/config";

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

export default defineConfig(({ mode }) => ({
  test: { maxWorkers: 2, ...(MODES[mode] ?? { projects: [project("unit"), project("e2e", withServers)] }) },
}));
