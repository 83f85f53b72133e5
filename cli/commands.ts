import type { Command } from "commander";

export interface CommandEntry {
  group: string;
  summary: string;
  /** Loaded only when the command is used, so that the others cost nothing at start. */
  load: () => Promise<{ define: (command: Command) => void }>;
}

const PIPELINES = "Release pipelines:";
const STANDALONE = "Without a controller:";
const OPERATORS = "Operating a cluster:";

export const COMMANDS: Record<string, CommandEntry> = {
  push: { group: PIPELINES, summary: "Pack manifests and upload them", load: () => import("./push.ts") },
  pull: {
    group: PIPELINES,
    summary: "Download an artifact's files into a folder",
    load: () => import("./pull.ts"),
  },
  serve: {
    group: STANDALONE,
    summary: "Serve the Bundles of a file over HTTP",
    load: () => import("./serve.ts"),
  },
  install: { group: OPERATORS, summary: "Install the CRDs in a cluster", load: () => import("./install.ts") },
  controller: { group: OPERATORS, summary: "Run the controller", load: () => import("./controller.ts") },
  fetch: {
    group: OPERATORS,
    summary: "Download what a Bundle serves into a folder",
    load: () => import("./fetch.ts"),
  },
};
