import { getProxyForUrl } from "proxy-from-env";
import { Failure } from "../base/failure.ts";
import { isLoopback } from "./errors.ts";

/** The proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY give for an address. As in Go, loopback never has one. */
export function proxyFor(url: URL): URL | undefined {
  const proxy = isLoopback(url.hostname) ? "" : getProxyForUrl(url.href);
  if (!proxy) return undefined;
  if (URL.canParse(proxy) && /^https?:/i.test(proxy)) return new URL(proxy);
  throw new Failure(
    "InvalidSpec",
    `the proxy that the environment gives for ${url.host} must be an http or https address`,
  );
}

export function proxyAuthorization({ username, password }: URL): string | undefined {
  const pair = `${decodeURIComponent(username)}:${decodeURIComponent(password)}`;
  return username ? `Basic ${Buffer.from(pair).toString("base64")}` : undefined;
}
