import { defineConfig } from "vitest/config";

// Nothing asserts on speed, so the timeouts only have to outlast a slow machine.
const timeouts = { testTimeout: 180_000, hookTimeout: 240_000 };

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      { test: { name: "unit", include: ["test/unit/**/*.test.ts"], ...timeouts } },
      {
        test: {
          name: "e2e",
          include: ["test/e2e/**/*.test.ts"],
          globalSetup: "test/support/shared-servers.ts",
          ...timeouts,
        },
      },
    ],
  },
});
