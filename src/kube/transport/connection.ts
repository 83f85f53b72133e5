// A `Connection` keeps the sockets to one API server. `dial.ts` opens them, and `sockets.ts` sends the requests.
import type { TLSSocket } from "node:tls";
import { USER_AGENT } from "../../base/version.ts";
import { isLoopback } from "../../net/errors.ts";
import type { ClusterConfig, Credentials } from "../config/cluster-config.ts";
import { dial } from "./dial.ts";
import {
  type ApiSocket,
  connectionDropped,
  Http1Socket,
  Http2Socket,
  type RawRequest,
  type RawResponse,
} from "./sockets.ts";

interface PooledSocket {
  apiSocket: ApiSocket;
  /** Counts responses, so that after a timeout a slow request can be distinguished from a dead socket. */
  responses: number;
}

/**
 * The sockets to one API server. HTTP/2 uses one socket, and more when its streams run out. HTTP/1.1 uses one socket
 * for each concurrent request.
 */
export class Connection {
  readonly access: ClusterConfig;
  readonly recent = new Map<string, { answer: unknown; atMs: number }>();
  readonly #sockets = new Set<PooledSocket>();
  #opening: Promise<void> | undefined;
  #isHttp2 = true;
  #certificate = "";
  #closed = false;

  constructor(access: ClusterConfig) {
    this.access = access;
  }

  async request(request: RawRequest): Promise<RawResponse> {
    const credentials = await this.access.credentials();
    const certificate = credentials.cert?.toString() ?? "";
    if (certificate !== this.#certificate) this.#dropAll();
    this.#certificate = certificate;

    for (;;) {
      request.signal.throwIfAborted();
      if (this.#closed) throw connectionDropped();
      const pooled = [...this.#sockets].find(({ apiSocket }) => apiSocket.hasCapacity);
      if (pooled) return this.#send(pooled, request, credentials);
      if (this.#isHttp2) {
        this.#opening ??= this.#open(credentials).finally(() => (this.#opening = undefined));
        await this.#opening;
      } else await this.#open(credentials);
    }
  }

  close(): void {
    this.#closed = true;
    this.#dropAll();
  }

  async #send(pooled: PooledSocket, request: RawRequest, credentials: Credentials): Promise<RawResponse> {
    const { server } = this.access;
    const maySendCredentials = server.protocol === "https:" || isLoopback(server.hostname);
    // If the request impersonates a user, drop the kubeconfig's impersonation headers. That user would otherwise get
    // the permissions of the kubeconfig's impersonated groups.
    const credentialHeaders = Object.entries(credentials.headers).filter(
      ([name]) => !(name.startsWith("impersonate-") && "impersonate-user" in request.headers),
    );
    const responsesBefore = pooled.responses;
    try {
      const response = await pooled.apiSocket.send({
        ...request,
        path: server.pathname.replace(/\/$/, "") + request.path,
        headers: {
          "user-agent": USER_AGENT,
          ...(maySendCredentials && Object.fromEntries(credentialHeaders)),
          ...request.headers,
        },
      });
      pooled.responses++;
      return response;
    } catch (error) {
      const timedOut = error instanceof Error && error.name === "TimeoutError";
      if (timedOut && pooled.responses === responsesBefore) this.#drop(pooled);
      throw error;
    }
  }

  async #open(credentials: Credentials): Promise<void> {
    const socket = await dial(this.access, credentials);
    if (socket.destroyed) throw connectionDropped();
    this.#isHttp2 = (socket as Partial<TLSSocket>).alpnProtocol === "h2";
    const apiSocket = new (this.#isHttp2 ? Http2Socket : Http1Socket)(this.access.server, socket);
    const pooled: PooledSocket = { apiSocket, responses: 0 };
    this.#sockets.add(pooled);
    socket.once("close", () => this.#sockets.delete(pooled));
    if (this.#closed) this.#drop(pooled);
  }

  #drop(pooled: PooledSocket): void {
    this.#sockets.delete(pooled);
    pooled.apiSocket.destroy();
  }

  #dropAll(): void {
    for (const pooled of this.#sockets) this.#drop(pooled);
  }
}
