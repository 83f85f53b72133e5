// The notifier watches the Ready condition of cached resources, batches the failures and recoveries, and posts them to
// a webhook as JSON or as a Slack message.
import { findCondition, type Resource } from "../../schemas/api/resource.ts";
import type { JsonObject } from "../../schemas/json.ts";
import { backoffMs, sleep, withDeadline } from "../../src/base/concurrency.ts";
import { readWholeFile } from "../../src/base/disk.ts";
import { Failure, messageOf } from "../../src/base/failure.ts";
import { timestamp } from "../../src/base/time.ts";
import { WebhookClient } from "../../src/net/webhook.ts";
import type { ChangeListener } from "../runtime/cache.ts";
import { isFailing } from "../runtime/conditions.ts";
import type { Log } from "../runtime/log.ts";

export interface NotificationTarget {
  format: "json" | "slack";
  /** The URL is read from a file, because a webhook URL is a secret. */
  urlFile: string;
}

type Notification = Record<"kind" | "namespace" | "name" | "reason" | "message" | "time", string> & {
  state: "failed" | "recovered";
};

const GATHER_MS = 1000;
const SEND_WITHIN_MS = 10_000;
const MAX_SLACK_LINES = 20;

function bodyFor({ format }: NotificationTarget, notifications: Notification[]): JsonObject {
  if (format === "json") return { version: 1, events: notifications };
  const lines = notifications
    .slice(0, MAX_SLACK_LINES)
    .map(
      ({ kind, namespace, name, state, reason, message }) =>
        `${kind} ${namespace}/${name} has ${state}: ${reason}: ${message.slice(0, 500)}`,
    );
  if (notifications.length > lines.length) lines.push(`and ${notifications.length - lines.length} more`);
  // Text from a cluster must not become a link or a mention.
  const text = lines.join("\n").replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  return { text, mrkdwn: false };
}

export async function readRecipientUrl({ urlFile }: NotificationTarget): Promise<string> {
  const url = (await readWholeFile(urlFile)).toString().trim();
  if (/^https?:\/\/\S+$/.test(url) && URL.canParse(url)) return url;
  throw new Failure(
    "InvalidSpec",
    `${urlFile} does not contain exactly one http or https URL; write the webhook's URL to it`,
  );
}

/**
 * Notifies one webhook of failures and recoveries. It reads only caches, and keeps one notification per resource while
 * the webhook is down.
 */
export class Notifier {
  readonly #recipient: NotificationTarget;
  readonly #log: Log;
  readonly #pending = new Map<string, Notification>();

  constructor(recipient: NotificationTarget, log: Log) {
    this.#recipient = recipient;
    this.#log = log;
  }

  /** A resource that is already failing when the watch starts is not reported again, but its recovery is. */
  watch(cache: { onChange(listener: ChangeListener<Resource>): void }): void {
    const failing = new Set<string>();
    cache.onChange((key, before, after) => {
      const ready = findCondition(after?.status, "Ready");
      if (!after || !ready) {
        failing.delete(key);
        return;
      }
      const state = isFailing(after.status) ? "failed" : ready.status === "True" ? "recovered" : undefined;
      if (!state || (state === "failed") === failing.has(key)) return;
      if (state === "failed") failing.add(key);
      else failing.delete(key);
      const {
        kind,
        metadata: { namespace, name },
      } = after;
      if (before)
        this.#pending.set(`${kind}/${key}`, {
          kind,
          namespace,
          name,
          state,
          reason: ready.reason,
          message: ready.message,
          time: timestamp(),
        });
    });
  }

  /** Sends the pending notifications until the signal aborts. It never rejects. */
  async deliver(signal: AbortSignal): Promise<void> {
    const client = new WebhookClient();
    for (let failures = 0; !signal.aborted;) {
      try {
        await sleep(GATHER_MS + (failures && backoffMs(failures, GATHER_MS, 60_000)), signal);
        const batch = [...this.#pending];
        if (batch.length === 0) continue;
        const url = await readRecipientUrl(this.#recipient);
        const notifications = batch.map(([, notification]) => notification);
        const body = JSON.stringify(bodyFor(this.#recipient, notifications));
        await withDeadline(SEND_WITHIN_MS, signal, (deadline) => client.post(url, body, deadline));
        for (const [key, notification] of batch)
          if (this.#pending.get(key) === notification) this.#pending.delete(key);
        failures = 0;
      } catch (error) {
        if (error === signal.reason) break;
        failures++;
        this.#log.warn(
          { urlFile: this.#recipient.urlFile, error: messageOf(error) },
          "cannot notify; trying again",
        );
      }
    }
    await client.close();
  }
}
