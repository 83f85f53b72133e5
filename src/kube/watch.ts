import type { KubeObject, ResourceType } from "../../schemas/external/object.ts";
import { backoffMs, Deadline, sleep } from "../base/concurrency.ts";
import { Failure } from "../base/failure.ts";
import { numberAt, textAt, tryParseJson, valueAt } from "../base/json.ts";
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
  /** Everything that exists: first, and again whenever events may have been missed. */
  onList(objects: KubeObject[]): void;
  onChange(object: KubeObject, deleted: boolean): void;
  /** The watch goes on after a pause. */
  onError(error: Failure): void;
}

export interface WatchTiming {
  /** A watch that is quiet this long is opened again, which is how a dead connection is found. */
  quietMs: number;
  /** How long opening it may take. */
  openMs: number;
}

interface Position {
  version?: string | undefined;
  /** When the present watch was answered. */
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

export async function* listPages(api: KubeApi, selection: ListOptions): AsyncGenerator<Listed> {
  const { type, namespace, fieldSelector, labelSelector } = selection;
  const accept = selection.metadataOnly ? metadataOnly("PartialObjectMetadataList") : undefined;
  let next: string | undefined;
  do {
    const query = { limit: PAGE_SIZE, continue: next, fieldSelector, labelSelector };
    const page = await api.send({ path: resourcePath(type, { namespace }), query, accept });
    const objects = ((valueAt(page, "items") ?? []) as KubeObject[]).map((item) => typed(item, type));
    yield { objects, version: textAt(page, "metadata", "resourceVersion") ?? "" };
    next = textAt(page, "metadata", "continue");
  } while (next);
}

export async function listAll(api: KubeApi, selection: ListOptions): Promise<Listed> {
  const all: Listed = { objects: [], version: "" };
  for await (const { objects, version } of listPages(api, selection)) {
    all.objects.push(...objects);
    all.version = version;
  }
  return all;
}

/** Lists, then watches, through every failure until the API's signal aborts. */
export async function listAndWatch(
  api: KubeApi,
  selection: ListOptions,
  handler: WatchHandler,
  timing: WatchTiming = DEFAULT_TIMING,
): Promise<void> {
  const position: Position = {};
  for (let failures = 0; ;) {
    position.openedMs = undefined;
    try {
      if (position.version === undefined) {
        const { objects, version } = await listAll(api, selection);
        handler.onList(objects);
        position.version = version;
      }
      await watchOnce(api, selection, handler, timing, position);
    } catch (error) {
      if (api.signal?.aborted) return;
      // After any error the server may be a restored or rebuilt one, where our version means nothing.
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
  // An error costs a list, so only a watch that outlasted the longest pause earns a quick retry.
  if (version === undefined) return lastedMs > LONGEST_BACKOFF_MS ? 1 : failures + 1;
  return lastedMs > Math.min(SHORTEST_HEALTHY_WATCH_MS, quietMs / 2) ? 0 : failures + 1;
}

async function watchOnce(
  api: KubeApi,
  selection: ListOptions,
  handler: WatchHandler,
  timing: WatchTiming,
  position: Position,
): Promise<void> {
  const { type, namespace, fieldSelector, labelSelector } = selection;
  const query = {
    watch: true,
    allowWatchBookmarks: true,
    resourceVersion: position.version,
    fieldSelector,
    labelSelector,
  };
  const accept = selection.metadataOnly ? metadataOnly("PartialObjectMetadata") : undefined;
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
      const [kind, object] = [textAt(event, "type"), valueAt(event, "object")];
      if (kind === "ERROR") throw new ApiError(api.server, numberAt(object, "code") ?? 500, object);
      const version = textAt(object, "metadata", "resourceVersion");
      const isChange =
        ["ADDED", "MODIFIED", "DELETED"].includes(kind ?? "") && textAt(object, "metadata", "name");
      if (version === undefined || !(isChange || kind === "BOOKMARK"))
        throw new Failure("ClusterError", `${api.server.host} sent a malformed watch event`);
      if (isChange) handler.onChange(typed(object as KubeObject, type), kind === "DELETED");
      position.version = version;
    }
  } catch (error) {
    if (position.openedMs === undefined || !deadline.expired) throw error;
  } finally {
    deadline.release();
  }
}

/** Lists leave the type off their items, and metadata-only answers give their own. */
function typed(object: KubeObject, { apiVersion, kind }: ResourceType): KubeObject {
  return Object.assign(object, { apiVersion, kind });
}

/** A last line without its end is dropped: it was cut off. */
async function* splitLines(source: AsyncIterable<Buffer>, maxBytes: number): AsyncGenerator<Buffer> {
  let pieces: Buffer[] = [];
  let size = 0;
  for await (let chunk of source) {
    for (let end = chunk.indexOf(10); end >= 0; end = chunk.indexOf(10)) {
      if (size + end > 0) yield Buffer.concat([...pieces, chunk.subarray(0, end)]);
      [chunk, pieces, size] = [chunk.subarray(end + 1), [], 0];
    }
    pieces.push(chunk);
    size += chunk.length;
    if (size > maxBytes) throw new Failure("ClusterError", "the cluster sent a watch event that never ends");
  }
}
