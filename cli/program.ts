import { Command } from "commander";
import { VERSION } from "../src/base/version.ts";

/** Every command is listed; only those that `isNeeded` picks are loaded and get their arguments. */
export async function buildProgram(isNeeded: (name: string) => boolean): Promise<Command> {
  const program = new Command("bundle")
    .description("Pack Kubernetes add-ons as OCI artifacts, and keep them applied across a fleet.")
    .version(VERSION)
    .enablePositionalOptions()
    .showHelpAfterError("(add --help to see how it is used)")
    .exitOverride();
  for (const [name, { group, summary, load }] of Object.entries(COMMANDS)) {
    const command = program.command(name).summary(summary).description(`${summary}.`).helpGroup(group);
    if (isNeeded(name)) (await load()).define(command);
  }
  return program;
}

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
  init: {
    group: AUTHORS,
    summary: "Write a Bundlefile for a folder",
    load: () => import("./commands/init.ts"),
  },
  lint: { group: AUTHORS, summary: "Check a bundle for mistakes", load: () => import("./commands/lint.ts") },
  render: {
    group: AUTHORS,
    summary: "Print a bundle's objects, with variables replaced",
    load: () => import("./commands/render.ts"),
  },
  images: {
    group: AUTHORS,
    summary: "List the container images that a bundle uses",
    load: () => import("./commands/images.ts"),
  },
  push: {
    group: PIPELINES,
    summary: "Lint, pack and upload manifests",
    load: () => import("./commands/push.ts"),
  },
  pull: {
    group: PIPELINES,
    summary: "Download an artifact's files into a folder",
    load: () => import("./commands/pull.ts"),
  },
  inspect: { group: PIPELINES, summary: "Describe an artifact", load: () => import("./commands/inspect.ts") },
  list: { group: PIPELINES, summary: "List a repository's tags", load: () => import("./commands/list.ts") },
  diff: { group: PIPELINES, summary: "Compare two bundles", load: () => import("./commands/diff.ts") },
  copy: {
    group: PIPELINES,
    summary: "Copy an artifact between registries and layouts",
    load: () => import("./commands/copy.ts"),
  },
  tag: { group: PIPELINES, summary: "Give an artifact more tags", load: () => import("./commands/tag.ts") },
  login: {
    group: PIPELINES,
    summary: "Store a registry's credentials",
    load: () => import("./commands/login.ts"),
  },
  logout: {
    group: PIPELINES,
    summary: "Remove a registry's credentials",
    load: () => import("./commands/logout.ts"),
  },
  keygen: {
    group: PIPELINES,
    summary: "Make a key pair for signing",
    load: () => import("./commands/keygen.ts"),
  },
  sign: { group: PIPELINES, summary: "Sign an artifact", load: () => import("./commands/sign.ts") },
  verify: {
    group: PIPELINES,
    summary: "Check an artifact's signature",
    load: () => import("./commands/verify.ts"),
  },
  apply: {
    group: STANDALONE,
    summary: "Apply a bundle to a cluster",
    load: () => import("./commands/apply.ts"),
  },
  delete: {
    group: STANDALONE,
    summary: "Uninstall what apply installed",
    load: () => import("./commands/delete.ts"),
  },
  serve: {
    group: STANDALONE,
    summary: "Serve the Bundles of a file over HTTP",
    load: () => import("./commands/serve.ts"),
  },
  install: {
    group: OPERATORS,
    summary: "Install the CRDs and the controller",
    load: () => import("./commands/install.ts"),
  },
  uninstall: {
    group: OPERATORS,
    summary: "Remove them, and leave the add-ons running",
    load: () => import("./commands/uninstall.ts"),
  },
  controller: {
    group: OPERATORS,
    summary: "Run the controller",
    load: () => import("./commands/controller.ts"),
  },
  "extension-config": {
    group: OPERATORS,
    summary: "Print the ExtensionConfig for Cluster API",
    load: () => import("./commands/extension-config.ts"),
  },
  status: {
    group: OPERATORS,
    summary: "Show the fleet, or why one resource is not Ready",
    load: () => import("./commands/status.ts"),
  },
  ui: {
    group: OPERATORS,
    summary: "Show the fleet live in a browser",
    load: () => import("./commands/ui.ts"),
  },
  reconcile: {
    group: OPERATORS,
    summary: "Reconcile a resource now",
    load: () => import("./commands/reconcile.ts"),
  },
  suspend: {
    group: OPERATORS,
    summary: "Stop reconciling a resource",
    load: () => import("./commands/suspend.ts"),
  },
  resume: {
    group: OPERATORS,
    summary: "Reconcile a suspended resource again",
    load: async () => (await import("./commands/suspend.ts")).resume,
  },
  plan: {
    group: OPERATORS,
    summary: "Show what a change would do to a fleet",
    load: () => import("./commands/plan.ts"),
  },
  migrate: {
    group: OPERATORS,
    summary: "Convert another tool's resources",
    load: () => import("./commands/migrate.ts"),
  },
  approve: {
    group: OPERATORS,
    summary: "Let a step that waits for approval go ahead",
    load: () => import("./commands/approve.ts"),
  },
  fetch: {
    group: OPERATORS,
    summary: "Download what a Bundle serves into a folder",
    load: () => import("./commands/fetch.ts"),
  },
  completion: {
    group: "Shell:",
    summary: "Print a completion script for bash, zsh or fish",
    load: () => import("./commands/completion.ts"),
  },
};
