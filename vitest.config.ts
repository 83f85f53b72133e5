import { defineConfig } from "vitest/config";

// Nothing asserts on speed, so the timeouts only have to outlast a slow machine.
const project = (name, more = {}) => ({
  test: { name, include: [`test/${name}/**/*.test.ts`], testTimeout: 180_000, hookTimeout: 240_000, ...more },
});
const withServers = { globalSetup: "test/support/shared-servers.ts" };

export default defineConfig(({ mode }) => ({
  test: {
    maxWorkers: 2,
    projects:
      mode === "package"
        ? [project("package", { ...withServers, testTimeout: 600_000 })]
        : [project("unit"), project("e2e", withServers)],
  },
}));
