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
/** Longer than an admission webhook may take, so that the server's own error, which names it, arrives. */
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
  /** Ends every request made through this object. */
  signal?: AbortSignal | undefined;
  /** The user to act as. */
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

/** Raw JSON to and from an API server, as one caller. Objects pass through with every field intact. */
export class KubeApi {
  readonly #connection: Connection;
  readonly #caller: RequestOptions;

  constructor(connection: Connection, caller: RequestOptions = {}) {
    this.#connection = connection;
    this.#caller = caller;
  }

  get server(): URL {
    return this.#connection.access.server;
  }

  /** The certificates that the server is trusted by. */
  get certificateAuthority(): Buffer | undefined {
    return this.#connection.access.ca;
  }

  get signal(): AbortSignal | undefined {
    return this.#caller.signal;
  }

  with(caller: RequestOptions): KubeApi {
    return new KubeApi(this.#connection, { ...this.#caller, ...caller });
  }

  /** Undefined only when the server says that this object does not exist. */
  async get(type: ResourceType, named: ObjectKey, accept?: string): Promise<KubeObject | undefined> {
    try {
      return await this.send<KubeObject>({ path: resourcePath(type, named), accept });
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

  /** A list is a JSON Patch, and an object a merge patch. */
  patch(
    type: ResourceType,
    named: ObjectKey,
    patch: JsonPatch | JsonObject,
    options: WriteOptions = {},
  ): Promise<KubeObject> {
    return this.send({
      method: "PATCH",
      path: resourcePath(type, named, options.subresource),
      query: writeQuery(options),
      contentType: Array.isArray(patch) ? "application/json-patch+json" : "application/merge-patch+json",
      body: patch,
    });
  }

  /** Deletes exactly the object that was read: if it has changed or been replaced since, this fails with 409. */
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

  /** For what every deployment to one cluster asks alike: an answer is good for a second. An error is not kept. */
  async getRecent(path: string): Promise<unknown> {
    const [{ recent }, key] = [this.#connection, `${path} ${this.#caller.impersonate ?? ""}`];
    const known = recent.get(key);
    if (known && performance.now() - known.atMs < RECENT_MS) return known.answer;
    const answer = await this.send({ path });
    recent.set(key, { answer, atMs: performance.now() });
    return answer;
  }

  /** A successful answer, with its body unread. Errors of the network are thrown as they come. */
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
    // The server reads an apply with its YAML parser.
    const body = request.body === undefined ? undefined : escapeForYaml(toJson(request.body));
    const { impersonate } = this.#caller;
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
    const wasCutOff = isDroppedConnection(error) && request.method !== "POST";
    return attempt === 1 && (hasNewCredentials || wasCutOff) ? 0 : undefined;
  }
}

function writeQuery({ fieldManager = "kubebundle", dryRun }: WriteOptions): Query {
  return { fieldManager, dryRun: dryRun ? "All" : undefined };
}

/** Undefined if the body is something else. JSON that does not parse was cut off, which HTTP/2 can report as a clean end. */
async function readJson({ body, headers }: RawResponse): Promise<unknown> {
  const bytes = await readAtMost(body, MAX_RESPONSE_BYTES);
  const value = bytes && tryParseJson(bytes);
  if (bytes && value === undefined && headerOf(headers, "content-type")?.includes("json"))
    throw connectionDropped();
  return value;
}
