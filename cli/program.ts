// This file lists the commands. Each command is in `commands/`, and is loaded only when it is needed.
import { Command } from "commander";
import { VERSION } from "../src/base/version.ts";

/** Builds the command tree. Every command is listed, but only those that `isNeeded` accepts are loaded. */
export async function buildProgram(isNeeded: (name: string) => boolean): Promise<Command> {
  const program = new Command("bundle")
    .description("Pack Kubernetes add-ons as OCI artifacts, and keep them applied across a fleet.")
    .version(VERSION)
    .enablePositionalOptions()
    .showHelpAfterError("(add --help to see the usage)")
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
  /** Called only when the command is used, so that the other commands do not slow down startup. */
  load: () => Promise<{ define: (command: Command) => void }>;
}

const AUTHORS = "Authoring:";
const PIPELINES = "Release pipelines:";
const STANDALONE = "Without a controller:";
const OPERATORS = "Operating a cluster:";

const COMMANDS: Record<string, CommandEntry> = {
  init: {
    group: AUTHORS,
    summary: "Create a Bundlefile for a folder",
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
  tag: { group: PIPELINES, summary: "Add tags to an artifact", load: () => import("./commands/tag.ts") },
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
    summary: "Generate a key pair for signing",
    load: () => import("./commands/keygen.ts"),
  },
  sign: { group: PIPELINES, summary: "Sign an artifact", load: () => import("./commands/sign.ts") },
  verify: {
    group: PIPELINES,
    summary: "Verify an artifact's signature",
    load: () => import("./commands/verify.ts"),
  },
  apply: {
    group: STANDALONE,
    summary: "Apply a bundle to a cluster",
    load: () => import("./commands/apply.ts"),
  },
  delete: {
    group: STANDALONE,
    summary: "Uninstall a bundle that was installed with apply",
    load: () => import("./commands/delete.ts"),
  },
  serve: {
    group: STANDALONE,
    summary: "Serve the Bundles that a file defines over HTTP",
    load: () => import("./commands/serve.ts"),
  },
  install: {
    group: OPERATORS,
    summary: "Install the CRDs and the controller",
    load: () => import("./commands/install.ts"),
  },
  uninstall: {
    group: OPERATORS,
    summary: "Remove the CRDs and the controller, but not the add-ons",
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
    summary: "Show the fleet's status, or why a resource is not Ready",
    load: () => import("./commands/status.ts"),
  },
  ui: {
    group: OPERATORS,
    summary: "Show the fleet's live status in a browser",
    load: () => import("./commands/ui.ts"),
  },
  reconcile: {
    group: OPERATORS,
    summary: "Reconcile a resource immediately",
    load: () => import("./commands/reconcile.ts"),
  },
  suspend: {
    group: OPERATORS,
    summary: "Stop reconciling a resource",
    load: () => import("./commands/suspend.ts"),
  },
  resume: {
    group: OPERATORS,
    summary: "Resume reconciling a suspended resource",
    load: async () => (await import("./commands/suspend.ts")).resume,
  },
  plan: {
    group: OPERATORS,
    summary: "Show what a change would do to a fleet",
    load: () => import("./commands/plan.ts"),
  },
  migrate: {
    group: OPERATORS,
    summary: "Convert another tool's resources to kubebundle resources",
    load: () => import("./commands/migrate.ts"),
  },
  approve: {
    group: OPERATORS,
    summary: "Approve a step that is waiting for approval",
    load: () => import("./commands/approve.ts"),
  },
  fetch: {
    group: OPERATORS,
    summary: "Download a Bundle's artifact into a folder",
    load: () => import("./commands/fetch.ts"),
  },
  completion: {
    group: "Shell:",
    summary: "Print a completion script for bash, zsh or fish",
    load: () => import("./commands/completion.ts"),
  },
};
