// This folder is the Kubernetes client. `config/` turns a kubeconfig into a `ClusterConfig`. `transport/` keeps the
// sockets to one API server in a `Connection`. `KubeApi` sends JSON requests over that connection, with timeouts and
// retries. Discovery and `listAndWatch` are built on `KubeApi`.
import type { KubeObject, ObjectHeader, ResourceType } from "../../schemas/external/object.ts";
import type { Json, JsonObject } from "../../schemas/json.ts";
import { sleep, withDeadline } from "../base/concurrency.ts";
import { Failure } from "../base/failure.ts";
import { escapeForYaml, toJson, tryParseJson } from "../base/json.ts";
import { readAtMost } from "../base/limits.ts";
import { headerOf, isDroppedConnection, retryAfterMs } from "../net/errors.ts";
import { ApiError, clusterUnreachable, hasStatus, isAbsent } from "./api-error.ts";
import type { Connection } from "./transport/connection.ts";
import { connectionDropped, type RawRequest, type RawResponse } from "./transport/sockets.ts";

const READ_TIMEOUT_MS = 15_000;
/**
 * Longer than the maximum timeout of an admission webhook, so that the API server's error, which names the webhook,
 * arrives first.
 */
const WRITE_TIMEOUT_MS = 35_000;
const MAX_RESPONSE_BYTES = 128 * 1024 * 1024;
const RECENT_MS = 1000;
const MAX_ATTEMPTS = 4;

export type Query = Record<string, string | number | boolean | undefined>;

export interface ApiRequest {
  method?: RawRequest["method"];
  path: string;
  query?: Query;
  accept?: string | undefined;
  contentType?: string;
  body?: unknown;
}

export interface ObjectKey {
  namespace?: string | undefined;
  name: string;
}

export interface RequestOptions {
  /** Aborts every request that is made with these options. */
  signal?: AbortSignal | undefined;
  /** The user to impersonate. */
  impersonate?: string | undefined;
}

export interface WriteOptions {
  fieldManager?: string;
  dryRun?: boolean | undefined;
  subresource?: string;
}

export type JsonPatch = { op: "add" | "replace" | "remove" | "test"; path: string; value?: Json }[];

export function groupVersionPath(apiVersion: string): string {
  return apiVersion.includes("/") ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
}

export function resourcePath(
  type: ResourceType,
  { namespace, name }: Partial<ObjectKey>,
  subresource?: string,
): string {
  const scope = type.namespaced && namespace ? ["namespaces", namespace] : [];
  const segments = [...scope, type.plural, name, subresource].filter((segment) => segment !== undefined);
  return [groupVersionPath(type.apiVersion), ...segments.map(encodeURIComponent)].join("/");
}

export function metadataOnly(kind: "PartialObjectMetadata" | "PartialObjectMetadataList"): string {
  return `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json`;
}

/** Sends JSON requests to an API server as one user. Objects are untyped, so no field is lost. */
export class KubeApi {
  readonly #connection: Connection;
  readonly #options: RequestOptions;

  constructor(connection: Connection, options: RequestOptions = {}) {
    this.#connection = connection;
    this.#options = options;
  }

  get server(): URL {
    return this.#connection.access.server;
  }

  /** The CA certificates that verify the API server. */
  get certificateAuthority(): Buffer | undefined {
    return this.#connection.access.ca;
  }

  get signal(): AbortSignal | undefined {
    return this.#options.signal;
  }

  with(options: RequestOptions): KubeApi {
    return new KubeApi(this.#connection, { ...this.#options, ...options });
  }

  /** Reads an object. Returns undefined only if the API server says that this object does not exist. */
  async get(type: ResourceType, key: ObjectKey, accept?: string): Promise<KubeObject | undefined> {
    try {
      return await this.send<KubeObject>({ path: resourcePath(type, key), accept });
    } catch (error) {
      if (isAbsent(error)) return undefined;
      throw error;
    }
  }

  create(type: ResourceType, object: KubeObject, options: WriteOptions = {}): Promise<KubeObject> {
    const path = resourcePath(type, { namespace: object.metadata.namespace });
    return this.send({ method: "POST", path, query: writeQuery(options), body: object });
  }

  replace(type: ResourceType, object: KubeObject, options: WriteOptions = {}): Promise<KubeObject> {
    return this.send({
      method: "PUT",
      path: resourcePath(type, object.metadata, options.subresource),
      query: writeQuery(options),
      body: object,
    });
  }

  apply(
    type: ResourceType,
    object: KubeObject,
    options: WriteOptions & { fieldManager: string; force: boolean },
  ): Promise<KubeObject> {
    return this.send({
      method: "PATCH",
      path: resourcePath(type, object.metadata, options.subresource),
      query: { ...writeQuery(options), force: options.force, fieldValidation: "Strict" },
      contentType: "application/apply-patch+yaml",
      body: object,
    });
  }

  /** Sends an array as a JSON Patch, and an object as a merge patch. */
  patch(
    type: ResourceType,
    key: ObjectKey,
    patch: JsonPatch | JsonObject,
    options: WriteOptions = {},
  ): Promise<KubeObject> {
    return this.send({
      method: "PATCH",
      path: resourcePath(type, key, options.subresource),
      query: writeQuery(options),
      contentType: Array.isArray(patch) ? "application/json-patch+json" : "application/merge-patch+json",
      body: patch,
    });
  }

  /** Deletes exactly the object that was read. Fails with 409 if the object has changed or was replaced since then. */
  async delete(type: ResourceType, { metadata }: ObjectHeader): Promise<void> {
    const preconditions = { uid: metadata.uid, resourceVersion: metadata.resourceVersion };
    try {
      const body = {
        apiVersion: "v1",
        kind: "DeleteOptions",
        propagationPolicy: "Background",
        preconditions,
      };
      await this.send({ method: "DELETE", path: resourcePath(type, metadata), body });
    } catch (error) {
      if (!isAbsent(error)) throw error;
    }
  }

  async send<T>(request: ApiRequest): Promise<T> {
    const timeoutMs = request.method && request.method !== "GET" ? WRITE_TIMEOUT_MS : READ_TIMEOUT_MS;
    for (let attempt = 1; ; attempt++) {
      try {
        return await withDeadline(timeoutMs, this.signal, async (signal) => {
          const answer = await readJson(await this.open(request, signal));
          if (answer !== undefined) return answer as T;
          throw new Failure(
            "ClusterError",
            `${this.server.host} does not answer as a Kubernetes API server; check the kubeconfig`,
          );
        });
      } catch (error) {
        this.signal?.throwIfAborted();
        const waitMs = attempt < MAX_ATTEMPTS ? this.#waitBeforeRetry(request, error, attempt) : undefined;
        if (waitMs === undefined) throw clusterUnreachable(this.server, error);
        await sleep(waitMs, this.signal);
      }
    }
  }

  /**
   * Sends a GET and caches the response for one second, for reads that all deployments to a cluster repeat. Errors
   * are not cached.
   */
  async getCached(path: string): Promise<unknown> {
    const { recent } = this.#connection;
    const key = `${path} ${this.#options.impersonate ?? ""}`;
    const known = recent.get(key);
    if (known && performance.now() - known.atMs < RECENT_MS) return known.answer;
    const answer = await this.send({ path });
    recent.set(key, { answer, atMs: performance.now() });
    return answer;
  }

  /** Sends a request and returns a successful response with its body unread. Network errors are thrown unchanged. */
  async open(request: ApiRequest, signal: AbortSignal): Promise<RawResponse> {
    const {
      method = "GET",
      path,
      query = {},
      accept = "application/json",
      contentType = "application/json",
    } = request;
    const given = Object.entries(query).filter(([, value]) => value !== undefined);
    const search = new URLSearchParams(
      given.map(([name, value]): [string, string] => [name, String(value)]),
    ).toString();
    // The API server parses a server-side apply as YAML, so escape the characters that YAML treats differently.
    const body = request.body === undefined ? undefined : escapeForYaml(toJson(request.body));
    const { impersonate } = this.#options;
    const response = await this.#connection.request({
      method,
      path: search ? `${path}?${search}` : path,
      headers: {
        accept,
        ...(body && { "content-type": contentType }),
        ...(impersonate && { "impersonate-user": impersonate }),
      },
      body,
      signal,
    });
    if (response.status < 300) return response;
    if (response.status === 401) this.#connection.access.forgetCredentials?.();
    const status = await readJson(response);
    throw new ApiError(this.server, response.status, status, retryAfterMs(response.headers, Date.now()));
  }

  #waitBeforeRetry(request: ApiRequest, error: unknown, attempt: number): number | undefined {
    if (hasStatus(error, 429)) return Math.min(error.retryAfterMs ?? 1000, 5000);
    const hasNewCredentials =
      hasStatus(error, 401) && this.#connection.access.forgetCredentials !== undefined;
    const wasDropped = isDroppedConnection(error) && request.method !== "POST";
    return attempt === 1 && (hasNewCredentials || wasDropped) ? 0 : undefined;
  }
}

function writeQuery({ fieldManager = "kubebundle", dryRun }: WriteOptions): Query {
  return { fieldManager, dryRun: dryRun ? "All" : undefined };
}

/**
 * Returns undefined if the body is not JSON. A JSON body that does not parse counts as a dropped connection, because
 * HTTP/2 can report a truncated body as complete.
 */
async function readJson({ body, headers }: RawResponse): Promise<unknown> {
  const bytes = await readAtMost(body, MAX_RESPONSE_BYTES);
  const value = bytes && tryParseJson(bytes);
  if (bytes && value === undefined && headerOf(headers, "content-type")?.includes("json"))
    throw connectionDropped();
  return value;
}
