import { Agent, request as httpRequest } from "node:http";
import { type ClientHttp2Session, connect, constants } from "node:http2";
import type { Socket } from "node:net";
import type { Duplex, Readable } from "node:stream";
import type { Headers } from "../../net/errors.ts";

export interface RawRequest {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  headers: Record<string, string | string[]>;
  body?: string | undefined;
  signal: AbortSignal;
}

export interface RawResponse {
  status: number;
  headers: Headers;
  /** Read the body to its end, or abort the request. */
  body: Readable;
}

/** One socket to an API server, with the requests on it. It cannot be used after the socket closes. */
export interface ApiSocket {
  /** True if the socket can accept another request. */
  readonly hasCapacity: boolean;
  send(request: RawRequest): Promise<RawResponse>;
  /** Closes the socket, which fails every request in progress. */
  destroy(): void;
}

export function connectionDropped(): Error {
  return Object.assign(new Error("the connection was closed"), { code: "ECONNRESET" });
}

/**
 * An API server allows 100 streams on a connection. Stay below that, because a full connection blocks further
 * requests.
 */
const STREAMS_PER_SOCKET = 90;
const PING_AFTER_MS = 1000;
const PING_TIMEOUT_MS = 10_000;
const WINDOW_BYTES = 4 * 1024 * 1024;

/**
 * Uses Node's own HTTP/2. undici 7 cannot send a DELETE with a body over HTTP/2, and delete preconditions need a
 * body.
 */
export class Http2Socket implements ApiSocket {
  readonly #session: ClientHttp2Session;
  #active = 0;
  #pingTimer: NodeJS.Timeout | undefined;

  constructor(server: URL, socket: Socket) {
    const settings = { enablePush: false, initialWindowSize: WINDOW_BYTES };
    this.#session = connect(server.origin, {
      createConnection: () => socket,
      settings,
      maxSessionMemory: 256,
    });
    // Ignore session errors here, because each stream also receives the error.
    this.#session
      .on("error", () => undefined)
      .once("connect", () => {
        if (!this.#session.destroyed) this.#session.setLocalWindowSize(WINDOW_BYTES);
      });
  }

  get hasCapacity(): boolean {
    return !this.#session.closed && !this.#session.destroyed && this.#active < STREAMS_PER_SOCKET;
  }

  send({ method, path, headers, body, signal }: RawRequest): Promise<RawResponse> {
    return new Promise((resolve, reject) => {
      const stream = this.#session.request(
        { ":method": method, ":path": path, ...headers },
        { endStream: body === undefined },
      );
      const abort = (): void => {
        reject(signal.reason as Error);
        stream.close(constants.NGHTTP2_CANCEL);
        stream.destroy(signal.reason as Error);
      };
      let isAnswered = false;
      this.#active++;
      const probeTimer = setTimeout(() => this.#probe(), PING_AFTER_MS).unref();
      signal.addEventListener("abort", abort, { once: true });
      stream.on("error", reject).once("close", () => {
        this.#active--;
        clearTimeout(probeTimer);
        signal.removeEventListener("abort", abort);
        if (!isAnswered) reject(connectionDropped());
      });
      stream.once("response", (answer) => {
        isAnswered = true;
        resolve({ status: answer[":status"] ?? 0, headers: answer, body: stream });
      });
      if (body !== undefined) stream.end(body);
    });
  }

  destroy(): void {
    this.#session.destroy(connectionDropped());
  }

  /**
   * Sends a ping, and closes the socket if there is no reply. Node can miss a reset of the socket until the next
   * write, and every request would then hang until its deadline.
   */
  #probe(): void {
    if (this.#pingTimer || this.#session.destroyed) return;
    this.#pingTimer = setTimeout(() => this.destroy(), PING_TIMEOUT_MS).unref();
    this.#session.ping(() => {
      clearTimeout(this.#pingTimer);
      this.#pingTimer = undefined;
    });
  }
}

const IDLE_MS = 30_000;

export class Http1Socket implements ApiSocket {
  readonly #server: URL;
  readonly #socket: Socket;
  readonly #agent = new Agent({ keepAlive: true, maxSockets: 1, timeout: IDLE_MS });
  #isBusy = false;

  constructor(server: URL, socket: Socket) {
    this.#server = server;
    this.#socket = socket;
    this.#agent.createConnection = (): Duplex => socket;
  }

  get hasCapacity(): boolean {
    return !this.#isBusy && this.#socket.writable;
  }

  send({ method, path, headers, body, signal }: RawRequest): Promise<RawResponse> {
    this.#isBusy = true;
    this.#socket.once("free", () => (this.#isBusy = false));
    return new Promise((resolve, reject) => {
      const length = body === undefined ? {} : { "content-length": Buffer.byteLength(body) };
      const request = httpRequest({
        agent: this.#agent,
        method,
        path,
        headers: { host: this.#server.host, ...length, ...headers },
      });
      let answer: Readable | undefined;
      const abort = (): void => void (answer ?? request).destroy(signal.reason as Error);
      signal.addEventListener("abort", abort, { once: true });
      request.on("error", reject).once("close", () => signal.removeEventListener("abort", abort));
      request.once("response", (response) => {
        answer = response.on("error", () => undefined);
        resolve({ status: response.statusCode ?? 0, headers: response.headers, body: response });
      });
      request.end(body);
    });
  }

  destroy(): void {
    this.#socket.destroy();
  }
}
