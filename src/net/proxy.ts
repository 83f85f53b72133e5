import { once } from "node:events";
import { type IncomingMessage, request as httpRequest } from "node:http";
import { request as httpsRequest } from "node:https";
import type { LookupFunction, Socket } from "node:net";
import { getProxyForUrl } from "proxy-from-env";
import { Failure } from "../base/failure.ts";
import { isLoopback } from "./errors.ts";

/** Returns the proxy for a URL from HTTPS_PROXY, HTTP_PROXY and NO_PROXY. As in Go, loopback is never proxied. */
export function proxyFor(url: URL): URL | undefined {
  const proxy = isLoopback(url.hostname) ? "" : getProxyForUrl(url.href);
  if (!proxy) return undefined;
  if (URL.canParse(proxy) && /^https?:/i.test(proxy)) return new URL(proxy);
  throw new Failure(
    "InvalidSpec",
    `the proxy for ${url.host} must be an http or https address; check HTTPS_PROXY and HTTP_PROXY`,
  );
}

export function proxyAuthorization({ username, password }: URL): string | undefined {
  const pair = `${decodeURIComponent(username)}:${decodeURIComponent(password)}`;
  return username ? `Basic ${Buffer.from(pair).toString("base64")}` : undefined;
}

/** Asks a proxy for a tunnel to `authority` (host:port) with CONNECT, and returns the socket. */
export async function openTunnel(
  proxy: URL,
  authority: string,
  lookup: LookupFunction | undefined,
  signal: AbortSignal,
): Promise<Socket> {
  const authorization = proxyAuthorization(proxy);
  const headers = { host: authority, ...(authorization && { "proxy-authorization": authorization }) };
  const send = proxy.protocol === "https:" ? httpsRequest : httpRequest;
  const request = send(proxy.origin, {
    method: "CONNECT",
    path: authority,
    headers,
    agent: false,
    lookup,
    signal,
  }).end();
  const [{ statusCode = 0 }, socket] = (await once(request, "connect")) as [IncomingMessage, Socket];
  if (statusCode === 200) return socket;
  socket.destroy();
  throw new Error(`its proxy ${proxy.host} answered ${statusCode}`);
}
