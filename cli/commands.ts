import type { Command } from "commander";

export interface CommandEntry {
  group: string;
  summary: string;
  /** Loaded only when the command is used, so that the others cost nothing at start. */
  load: () => Promise<{ define: (command: Command) => void }>;
}

const AUTHORS = "Authoring:";
const PIPELINES = "Release pipelines:";
const STANDALONE = "Without a controller:";
const OPERATORS = "Operating a cluster:";

export const COMMANDS: Record<string, CommandEntry> = {
  init: { group: AUTHORS, summary: "Write a Bundlefile for a folder", load: () => import("./init.ts") },
  lint: { group: AUTHORS, summary: "Check a bundle for mistakes", load: () => import("./lint.ts") },
  render: {
    group: AUTHORS,
    summary: "Print a bundle's objects, with variables replaced",
    load: () => import("./render.ts"),
  },
  images: {
    group: AUTHORS,
    summary: "List the container images that a bundle uses",
    load: () => import("./images.ts"),
  },
  push: { group: PIPELINES, summary: "Lint, pack and upload manifests", load: () => import("./push.ts") },
  pull: {
    group: PIPELINES,
    summary: "Download an artifact's files into a folder",
    load: () => import("./pull.ts"),
  },
  inspect: { group: PIPELINES, summary: "Describe an artifact", load: () => import("./inspect.ts") },
  list: { group: PIPELINES, summary: "List a repository's tags", load: () => import("./list.ts") },
  diff: { group: PIPELINES, summary: "Compare two bundles", load: () => import("./diff.ts") },
  copy: {
    group: PIPELINES,
    summary: "Copy an artifact between registries and layouts",
    load: () => import("./copy.ts"),
  },
  tag: { group: PIPELINES, summary: "Give an artifact more tags", load: () => import("./tag.ts") },
  login: { group: PIPELINES, summary: "Store a registry's credentials", load: () => import("./login.ts") },
  logout: { group: PIPELINES, summary: "Remove a registry's credentials", load: () => import("./logout.ts") },
  keygen: { group: PIPELINES, summary: "Make a key pair for signing", load: () => import("./keygen.ts") },
  sign: { group: PIPELINES, summary: "Sign an artifact", load: () => import("./sign.ts") },
  verify: { group: PIPELINES, summary: "Check an artifact's signature", load: () => import("./verify.ts") },
  apply: { group: STANDALONE, summary: "Apply a bundle to a cluster", load: () => import("./apply.ts") },
  delete: { group: STANDALONE, summary: "Uninstall what apply installed", load: () => import("./delete.ts") },
  serve: {
    group: STANDALONE,
    summary: "Serve the Bundles of a file over HTTP",
    load: () => import("./serve.ts"),
  },
  install: {
    group: OPERATORS,
    summary: "Install the CRDs and the controller",
    load: () => import("./install.ts"),
  },
  uninstall: {
    group: OPERATORS,
    summary: "Remove them, and leave the add-ons running",
    load: () => import("./uninstall.ts"),
  },
  controller: { group: OPERATORS, summary: "Run the controller", load: () => import("./controller.ts") },
  "extension-config": {
    group: OPERATORS,
    summary: "Print the ExtensionConfig for Cluster API",
    load: () => import("./extension-config.ts"),
  },
  status: {
    group: OPERATORS,
    summary: "Show the fleet, or why one resource is not Ready",
    load: () => import("./status.ts"),
  },
  ui: { group: OPERATORS, summary: "Show the fleet live in a browser", load: () => import("./ui.ts") },
  reconcile: { group: OPERATORS, summary: "Reconcile a resource now", load: () => import("./reconcile.ts") },
  suspend: { group: OPERATORS, summary: "Stop reconciling a resource", load: () => import("./suspend.ts") },
  resume: {
    group: OPERATORS,
    summary: "Reconcile a suspended resource again",
    load: () => import("./resume.ts"),
  },
  plan: {
    group: OPERATORS,
    summary: "Show what a change would do to a fleet",
    load: () => import("./plan.ts"),
  },
  migrate: {
    group: OPERATORS,
    summary: "Convert another tool's resources",
    load: () => import("./migrate.ts"),
  },
  approve: {
    group: OPERATORS,
    summary: "Let a step that waits for approval go ahead",
    load: () => import("./approve.ts"),
  },
  fetch: {
    group: OPERATORS,
    summary: "Download what a Bundle serves into a folder",
    load: () => import("./fetch.ts"),
  },
  completion: {
    group: "Shell:",
    summary: "Print a completion script for bash, zsh or fish",
    load: () => import("./completion.ts"),
  },
};
