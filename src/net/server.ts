import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { hostname } from "node:os";
import { codeOf, Failure, messageOf } from "../base/failure.ts";

export interface ListenAddress {
  /** An empty host listens on all interfaces. */
  host: string;
  port: number;
}

/** Answers the request and returns true, or returns false to pass the request to the next route. */
export type Route = (request: IncomingMessage, response: ServerResponse, path: string) => Promise<boolean>;

export interface HttpServer {
  /** A URL at which the server can be reached, without a trailing slash. */
  url: string;
  /** Stops the server. Responses in progress get a few seconds to finish. */
  close(): Promise<void>;
}

export const NO_SNIFFING = { "x-content-type-options": "nosniff" };

const DRAIN_MS = 5000;
const IDLE_SOCKET_MS = 120_000;

/** Starts an HTTP server. `routes` is read on each request, so routes that need the server's URL can be added later. */
export async function listen(
  address: ListenAddress,
  routes: Route[],
  onError: (error: unknown) => void,
  server: Server = createServer(),
): Promise<HttpServer> {
  const answer = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const [path = ""] = (request.url ?? "").split("?");

    for (const route of routes) if (await route(request, response, path)) return;
    sendText(response, 404, "not found");
  };
  server
    .on("request", (request: IncomingMessage, response: ServerResponse) => {
      answer(request, response).catch((error: unknown) => {
        if (codeOf(error) !== "ERR_STREAM_PREMATURE_CLOSE") onError(error);
        if (response.headersSent) response.destroy();
        else
          sendText(
            response,
            error instanceof Failure ? 503 : 500,
            "the request failed; see the server's log for the cause",
          );
      });
    })
    .setTimeout(IDLE_SOCKET_MS);

  try {
    await once(server.listen(address.port, address.host || undefined), "listening");
  } catch (error) {
    const cause = codeOf(error) === "EADDRINUSE" ? "the port is in use" : messageOf(error);
    throw new Failure(
      "InvalidSpec",
      `cannot listen on ${address.host}:${address.port}: ${cause}; choose another address`,
    );
  }
  const host = ["", "0.0.0.0", "::"].includes(address.host) ? hostname() : address.host;
  return {
    url: `http://${host.includes(":") ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    close: async () => {
      const cutOff = setTimeout(() => server.closeAllConnections(), DRAIN_MS);
      await new Promise((resolve) => server.close(resolve));
      clearTimeout(cutOff);
    },
  };
}

export function sendText(response: ServerResponse, status: number, text: string): true {
  response
    .writeHead(status, { ...NO_SNIFFING, "content-type": "text/plain; charset=utf-8" })
    .end(`${text}\n`);
  return true;
}

export function sendJson(response: ServerResponse, status: number, body: unknown): true {
  response.writeHead(status, {
    ...NO_SNIFFING,
    "content-type": "application/json",
    "cache-control": "no-store",
  });
  response.end(`${JSON.stringify(body, undefined, 2)}\n`);
  return true;
}

/** Responds with 405 and returns true, unless the request has one of the allowed methods. */
export function rejectOtherMethods(
  request: IncomingMessage,
  response: ServerResponse,
  allowed: string[],
): boolean {
  if (allowed.includes(request.method ?? "")) return false;
  return sendText(response.setHeader("allow", allowed.join(", ")), 405, "method not allowed");
}
