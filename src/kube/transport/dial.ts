import { once } from "node:events";
import { connect as connectTcp, isIP, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { withDeadline } from "../../base/concurrency.ts";
import { guardedLookup } from "../../net/link-local.ts";
import { openTunnel } from "../../net/proxy.ts";
import type { ClusterConfig, Credentials } from "../config/cluster-config.ts";

const CONNECT_TIMEOUT_MS = 10_000;
const KEEP_ALIVE_MS = 30_000;

/** Opens a socket to an API server, through its proxy if it has one, and offers HTTP/2. */
export function dial(config: ClusterConfig, { cert, key }: Credentials): Promise<Socket> {
  const { server, proxy, serverName, ca, skipVerify } = config;
  const port = Number(server.port || (server.protocol === "https:" ? 443 : 80));
  const host = server.hostname.replace(/^\[(.*)\]$/, "$1");
  const lookup = config.rejectLinkLocal ? guardedLookup : undefined;
  return withDeadline(CONNECT_TIMEOUT_MS, undefined, async (signal) => {
    let socket: Socket | undefined;
    try {
      socket = proxy
        ? await openTunnel(proxy, `${server.hostname}:${port}`, lookup, signal)
        : connectTcp({ host, port, lookup });
      if (socket.connecting) await once(socket, "connect", { signal });
      socket
        .setNoDelay()
        .setKeepAlive(true, KEEP_ALIVE_MS)
        .on("error", () => undefined);
      if (server.protocol === "http:") return socket;

      const name = serverName ?? host;
      const identity = {
        host: name,
        servername: isIP(name) ? undefined : name,
        rejectUnauthorized: !skipVerify,
      };
      socket = connectTls({ socket, ...identity, ca, cert, key, ALPNProtocols: ["h2", "http/1.1"] });
      await once(
        socket.on("error", () => undefined),
        "secureConnect",
        { signal },
      );
      return socket;
    } catch (error) {
      socket?.destroy();
      signal.throwIfAborted();
      throw error;
    }
  });
}
