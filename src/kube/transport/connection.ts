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
  lane: ApiSocket;
  /** Counts answers, so that a timeout can tell a slow request from a dead socket. */
  answers: number;
}

/** The sockets to one API server: as a rule one with HTTP/2, more once its streams run out, or many with HTTP/1.1. */
export class Connection {
  readonly access: ClusterConfig;
  readonly recent = new Map<string, { answer: unknown; atMs: number }>();
  readonly #links = new Set<PooledSocket>();
  #opening: Promise<void> | undefined;
  #multiplexes = true;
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
      const link = [...this.#links].find(({ lane }) => lane.hasCapacity);
      if (link) return this.#send(link, request, credentials);
      if (!this.#multiplexes) await this.#open(credentials);
      else await (this.#opening ??= this.#open(credentials).finally(() => (this.#opening = undefined)));
    }
  }

  close(): void {
    this.#closed = true;
    this.#dropAll();
  }

  async #send(link: PooledSocket, request: RawRequest, credentials: Credentials): Promise<RawResponse> {
    const { server } = this.access;
    const isPrivate = server.protocol === "https:" || isLoopback(server.hostname);
    // The groups that a kubeconfig impersonates would otherwise lend their rights to the user that a caller does.
    const own = Object.entries(credentials.headers).filter(
      ([name]) => !(name.startsWith("impersonate-") && "impersonate-user" in request.headers),
    );
    const answersBefore = link.answers;
    try {
      const response = await link.lane.send({
        ...request,
        path: server.pathname.replace(/\/$/, "") + request.path,
        headers: { "user-agent": USER_AGENT, ...(isPrivate && Object.fromEntries(own)), ...request.headers },
      });
      link.answers++;
      return response;
    } catch (error) {
      const timedOut = error instanceof Error && error.name === "TimeoutError";
      if (timedOut && link.answers === answersBefore) this.#drop(link);
      throw error;
    }
  }

  async #open(credentials: Credentials): Promise<void> {
    const socket = await dial(this.access, credentials);
    if (socket.destroyed) throw connectionDropped();
    this.#multiplexes = (socket as Partial<TLSSocket>).alpnProtocol === "h2";
    const lane = new (this.#multiplexes ? Http2Socket : Http1Socket)(this.access.server, socket);
    const link: PooledSocket = { lane, answers: 0 };
    this.#links.add(link);
    socket.once("close", () => this.#links.delete(link));
    if (this.#closed) this.#drop(link);
  }

  #drop(link: PooledSocket): void {
    this.#links.delete(link);
    link.lane.destroy();
  }

  #dropAll(): void {
    for (const link of this.#links) this.#drop(link);
  }
}
