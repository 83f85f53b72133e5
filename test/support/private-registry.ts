import { createServer, request } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { hashSync } from "bcryptjs";
import { makeCertificates } from "../bed/certificates.ts";
import { listenOn } from "../bed/relay.ts";
import { mockServer } from "./servers.ts";

export const LOGIN = { username: "releaser", password: "pa:ss wörd" };

/** The real registry behind TLS and a password, and with `mutual` a client certificate too. */
export async function startPrivateRegistry(bed, { mutual = false } = {}) {
  const certificates = await makeCertificates(bed);
  const path = join(
    bed.files({ htpasswd: `${LOGIN.username}:${hashSync(LOGIN.password, 4)}\n` }),
    "htpasswd",
  );
  const tls = {
    certificate: certificates.cert,
    key: certificates.key,
    ...(mutual && { clientcas: [certificates.ca] }),
  };
  const registry = await bed.startRegistry({
    config: { http: { tls }, auth: { htpasswd: { realm: "private", path } } },
  });
  return Object.assign(registry, certificates);
}

/**
 * A mock in front of a real registry, for what that one cannot do. `intercept` answers a request itself and gives
 * something truthy, or lets it through. `seen` lists every request.
 */
export async function inFrontOf(bed, upstream, intercept = () => false) {
  const seen = [];
  const host = await mockServer(bed, async (incoming, response) => {
    seen.push(`${incoming.method} ${incoming.url}`);
    if (await intercept(incoming, response)) return incoming.resume();
    forward(`http://${upstream}${incoming.url}`, incoming, response);
  });
  return { host, seen };
}

export function forward(url, incoming, response, changeHeaders = (headers) => headers) {
  const outgoing = request(url, { method: incoming.method, headers: incoming.headers }, (answer) => {
    answer.pipe(response.writeHead(answer.statusCode, changeHeaders(answer.headers)));
  });
  return incoming.pipe(outgoing.on("error", () => response.destroy()));
}

/** An HTTP proxy that takes everything to one loopback server, whatever host was asked for. */
export async function startProxy(bed, upstream) {
  const seen = [];
  const note = ({ method, url, headers }) =>
    seen.push({ method, url, authorization: headers["proxy-authorization"] });
  const server = createServer((incoming, response) => {
    note(incoming);
    const { pathname, search } = new URL(incoming.url);
    forward(`http://${upstream}${pathname}${search}`, incoming, response);
  });
  server.on("connect", (incoming, socket) => {
    note(incoming);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket
      .pipe(connect(Number(upstream.split(":")[1]), "127.0.0.1").on("error", () => socket.destroy()))
      .pipe(socket);
  });
  return { host: await listenOn(bed, server), seen };
}
