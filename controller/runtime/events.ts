import { randomUUID } from "node:crypto";
import type { Reason } from "../../schemas/api/reasons.ts";
import type { Resource } from "../../schemas/api/resource.ts";
import { Semaphore } from "../../src/base/concurrency.ts";
import { messageOf } from "../../src/base/failure.ts";
import { timestamp } from "../../src/base/time.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { EVENT } from "../../src/kube/resource-types.ts";
import type { Log } from "./log.ts";

export interface ResourceEvent {
  type: "Normal" | "Warning";
  reason: Reason;
  message: string;
}

const MAX_LENGTH = 1024;
const MAX_WAITING = 1000;

/**
 * Writes Events with limited concurrency, and drops them if a slow API server lets too many queue up. Every Event is
 * also logged.
 */
export class Events {
  readonly #api: KubeApi;
  readonly #log: Log;
  readonly #semaphore = new Semaphore(8);
  #waiting = 0;

  constructor(api: KubeApi, log: Log) {
    this.#api = api;
    this.#log = log;
  }

  record({ apiVersion, kind, metadata: { namespace, name, uid } }: Resource, event: ResourceEvent): void {
    if (this.#waiting >= MAX_WAITING) return;
    this.#waiting++;
    const now = timestamp();
    const object = {
      apiVersion: EVENT.apiVersion,
      kind: EVENT.kind,
      metadata: { namespace, name: `${name.slice(0, 200).replace(/[.-]+$/, "")}.${randomUUID()}` },
      involvedObject: { apiVersion, kind, namespace, name, uid },
      ...event,
      message: event.message.slice(0, MAX_LENGTH),
      source: { component: "kubebundle" },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    this.#semaphore
      .take(() => this.#api.create(EVENT, object).finally(() => this.#waiting--))
      .catch((error: unknown) =>
        this.#log.debug({ kind, namespace, name, error: messageOf(error) }, "cannot write the Event"),
      );
  }
}
