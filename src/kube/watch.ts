import type { KubeObject, ResourceType } from "../../schemas/external/object.ts";
import { backoffMs, Deadline, sleep } from "../base/concurrency.ts";
import { Failure } from "../base/failure.ts";
import { numberAt, textAt, tryParseJson, valueAt } from "../base/json.ts";
import { formatBytes } from "../base/limits.ts";
import { ApiError, clusterUnreachable, hasStatus } from "./api-error.ts";
import { type KubeApi, metadataOnly, resourcePath } from "./client.ts";

export interface ListOptions {
  type: ResourceType;
  /** All namespaces when absent. */
  namespace?: string | undefined;
  fieldSelector?: string | undefined;
  labelSelector?: string | undefined;
  metadataOnly?: boolean;
}

export interface WatchHandler {
  /** Called with all objects: at the start, and again whenever events may have been missed. */
  onList(objects: KubeObject[]): void;
  onChange(object: KubeObject, deleted: boolean): void;
  /** Called with each error. The watch is retried after a backoff. */
  onError(error: Failure): void;
}

export interface WatchTiming {
  /** A watch without events for this long is reopened, which detects a dead connection. */
  quietMs: number;
  /** The timeout for opening a watch. */
  openMs: number;
}

interface Position {
  version?: string | undefined;
  /** When the API server accepted the current watch. */
  openedMs?: number | undefined;
}

const DEFAULT_TIMING: WatchTiming = { quietMs: 45_000, openMs: 10_000 };
const PAGE_SIZE = 250;
const MAX_EVENT_BYTES = 32 * 1024 * 1024;
const SHORTEST_HEALTHY_WATCH_MS = 1000;
const LONGEST_BACKOFF_MS = 10_000;

interface Listed {
  objects: KubeObject[];
  version: string;
}

export async function* listPages(api: KubeApi, options: ListOptions): AsyncGenerator<Listed> {
  const { type, namespace, fieldSelector, labelSelector } = options;
  const accept = options.metadataOnly ? metadataOnly("PartialObjectMetadataList") : undefined;
  let next: string | undefined;
  do {
    const query = { limit: PAGE_SIZE, continue: next, fieldSelector, labelSelector };
    const page = await api.send({ path: resourcePath(type, { namespace }), query, accept });
    const objects = ((valueAt(page, "items") ?? []) as KubeObject[]).map((item) => withType(item, type));
    yield { objects, version: textAt(page, "metadata", "resourceVersion") ?? "" };
    next = textAt(page, "metadata", "continue");
  } while (next);
}

export async function listAll(api: KubeApi, options: ListOptions): Promise<Listed> {
  const all: Listed = { objects: [], version: "" };
  for await (const { objects, version } of listPages(api, options)) {
    all.objects.push(...objects);
    all.version = version;
  }
  return all;
}

/** Lists and then watches, and retries after every failure until the API's signal aborts. */
export async function listAndWatch(
  api: KubeApi,
  options: ListOptions,
  handler: WatchHandler,
  timing: WatchTiming = DEFAULT_TIMING,
): Promise<void> {
  const position: Position = {};
  for (let failures = 0; ;) {
    position.openedMs = undefined;
    try {
      if (position.version === undefined) {
        const { objects, version } = await listAll(api, options);
        handler.onList(objects);
        position.version = version;
      }
      await watchOnce(api, options, handler, timing, position);
    } catch (error) {
      if (api.signal?.aborted) return;
      // List again after any error. The cluster may have been restored or rebuilt, which invalidates our
      // resourceVersion.
      position.version = undefined;
      if (!hasStatus(error, 410)) handler.onError(clusterUnreachable(api.server, error));
    }
    failures = failuresAfter(failures, position, timing);
    if (failures > 0)
      await sleep(backoffMs(failures, 100, LONGEST_BACKOFF_MS), api.signal).catch(() => undefined);
    if (api.signal?.aborted) return;
  }
}

function failuresAfter(failures: number, { version, openedMs }: Position, { quietMs }: WatchTiming): number {
  const lastedMs = openedMs === undefined ? 0 : Date.now() - openedMs;
  // Each error causes a new list, so reset the backoff only if the watch lasted longer than the longest backoff.
  if (version === undefined) return lastedMs > LONGEST_BACKOFF_MS ? 1 : failures + 1;
  return lastedMs > Math.min(SHORTEST_HEALTHY_WATCH_MS, quietMs / 2) ? 0 : failures + 1;
}

async function watchOnce(
  api: KubeApi,
  options: ListOptions,
  handler: WatchHandler,
  timing: WatchTiming,
  position: Position,
): Promise<void> {
  const { type, namespace, fieldSelector, labelSelector } = options;
  const query = {
    watch: true,
    allowWatchBookmarks: true,
    resourceVersion: position.version,
    fieldSelector,
    labelSelector,
  };
  const accept = options.metadataOnly ? metadataOnly("PartialObjectMetadata") : undefined;
  const quietMs = timing.quietMs * (1 - Math.random() / 4);
  const deadline = new Deadline(timing.openMs, api.signal);
  try {
    const { body } = await api.open(
      { path: resourcePath(type, { namespace }), query, accept },
      deadline.signal,
    );
    position.openedMs = Date.now();
    deadline.restart(quietMs);
    for await (const line of splitLines(body, MAX_EVENT_BYTES)) {
      deadline.restart(quietMs);
      const event = tryParseJson(line);
      const kind = textAt(event, "type");
      const object = valueAt(event, "object");
      if (kind === "ERROR") throw new ApiError(api.server, numberAt(object, "code") ?? 500, object);
      const version = textAt(object, "metadata", "resourceVersion");
      const isChange =
        ["ADDED", "MODIFIED", "DELETED"].includes(kind ?? "") && textAt(object, "metadata", "name");
      if (version === undefined || !(isChange || kind === "BOOKMARK"))
        throw new Failure("ClusterError", `${api.server.host} sent a malformed watch event`);
      if (isChange) handler.onChange(withType(object as KubeObject, type), kind === "DELETED");
      position.version = version;
    }
  } catch (error) {
    if (position.openedMs === undefined || !deadline.expired) throw error;
  } finally {
    deadline.release();
  }
}

/**
 * Sets apiVersion and kind. List items do not have them, and metadata-only responses have those of
 * PartialObjectMetadata.
 */
function withType(object: KubeObject, { apiVersion, kind }: ResourceType): KubeObject {
  return Object.assign(object, { apiVersion, kind });
}

/** Splits a stream into lines. A last line without a newline is dropped, because it was truncated. */
async function* splitLines(source: AsyncIterable<Buffer>, maxBytes: number): AsyncGenerator<Buffer> {
  let pieces: Buffer[] = [];
  let size = 0;
  for await (let chunk of source) {
    for (let end = chunk.indexOf(10); end >= 0; end = chunk.indexOf(10)) {
      if (size + end > 0) yield Buffer.concat([...pieces, chunk.subarray(0, end)]);
      chunk = chunk.subarray(end + 1);
      pieces = [];
      size = 0;
    }
    pieces.push(chunk);
    size += chunk.length;
    if (size > maxBytes)
      throw new Failure(
        "ClusterError",
        `the cluster sent a watch event that exceeds ${formatBytes(maxBytes)}`,
      );
  }
}
