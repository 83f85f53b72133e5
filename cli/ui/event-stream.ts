// The server side of `bundle ui`. The command passes each snapshot of the watched resources to `EventStream`,
// which sends the changes to the browser as server-sent events (protocol.ts). route.ts serves the files of
// page/.

import type { ServerResponse } from "node:http";
import { isFailing } from "../../controller/runtime/conditions.ts";
import { SET_LABEL } from "../../schemas/api/annotations.ts";
import { BUNDLE_SET } from "../../schemas/api/bundle-set.ts";
import { BUNDLE } from "../../schemas/api/bundle.ts";
import {
  type AnyResource,
  isSet,
  remedyFor,
  type Report,
  reportOf,
  sourcesOf,
} from "../../src/status/reports.ts";
import type { Snapshot } from "../wait/watch-resources.ts";
import type { Entry, Scope, State, Update } from "./protocol.ts";

interface FleetState {
  entries: Map<string, Entry>;
  trouble: string | undefined;
}

const KEEP_ALIVE_MS = 30_000;

/**
 * Sends each open page the changes since its last update. A slow page skips states, so nothing is queued for
 * it.
 */
export class EventStream {
  readonly #scope: Scope;
  readonly #entries = new WeakMap<AnyResource, Entry>();
  readonly #pages = new Map<ServerResponse, FleetState | undefined>();
  #current: FleetState = { entries: new Map(), trouble: undefined };

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  show({ resources, watchError }: Snapshot): void {
    const entries = new Map<string, Entry>();
    for (const resource of resources) {
      const entry = this.#entries.get(resource) ?? entryOf(resource);
      this.#entries.set(resource, entry);
      entries.set(entry.key, entry);
    }
    this.#current = { entries, trouble: watchError };
    for (const page of this.#pages.keys()) this.#sendChanges(page);
  }

  subscribe(page: ServerResponse): void {
    const keepAlive = setInterval(() => page.writableNeedDrain || page.write(":\n\n"), KEEP_ALIVE_MS);
    this.#pages.set(page, undefined);
    page.writeHead(200, { "content-type": "text/event-stream" }).write("retry: 1000\n\n");
    page.on("drain", () => this.#sendChanges(page));
    page.on("close", () => {
      clearInterval(keepAlive);
      this.#pages.delete(page);
    });
    this.#sendChanges(page);
  }

  #sendChanges(page: ServerResponse): void {
    const known = this.#pages.get(page);
    const { entries, trouble: watchError } = this.#current;
    if (page.writableNeedDrain || known === this.#current) return;
    const update: Update = {
      ...this.#scope,
      trouble: watchError,
      changed: [...entries.values()].filter((entry) => known?.entries.get(entry.key) !== entry),
      removed: [...(known?.entries.keys() ?? [])].filter((key) => !entries.has(key)),
    };
    this.#pages.set(page, this.#current);
    page.write(`data: ${JSON.stringify(update)}\n\n`);
  }
}

function entryOf(resource: AnyResource): Entry {
  const report = reportOf(resource);
  const { ready, suspended, ...facts } = report;
  const keyOf = (kind: string, name: string): string => `${kind} ${report.namespace}/${name}`;
  const set = report.cluster && resource.metadata.labels?.[SET_LABEL];
  const clusters = isSet(resource) ? resource.status?.clusters : undefined;
  return {
    ...facts,
    key: keyOf(report.kind, report.name),
    state: stateOf(report, resource),
    advice: remedyFor(report),
    upstream: [
      ...new Set(sourcesOf(resource).map((name) => keyOf(BUNDLE.kind, name))),
      ...(set ? [keyOf(BUNDLE_SET.kind, set)] : []),
    ],
    rollout: clusters && { ...clusters, sample: clusters.sample ?? [] },
  };
}

function stateOf({ ready, suspended, reason }: Report, { status }: AnyResource): State {
  if (ready) return "ready";
  if (suspended || reason === "Paused") return "paused";
  return reason !== "Progressing" && isFailing(status) ? "failed" : "waiting";
}
