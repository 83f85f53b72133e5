import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import type { TestBed } from "./bed.ts";

/** Listens on loopback until the bed stops, and gives `127.0.0.1:PORT`. */
export async function listenOn(bed: TestBed, server: Server): Promise<string> {
  const sockets = new Set<Socket>();
  server.on("connection", (socket: Socket) =>
    sockets.add(socket.on("error", () => undefined).on("close", () => sockets.delete(socket))),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  bed.onStop(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export interface Relay {
  host: string;
  /** Connections so far. */
  opened: number;
  /** New connections are refused. */
  isDown: boolean;
  open(): number;
  /** Leaves the open connections hanging. */
  goSilent(): void;
  /** Cuts them, and refuses new ones. */
  goDown(): void;
}

/** A TCP relay to a port on loopback. With `roundTripMs` it plays a long way, on which connecting also takes one round trip. */
export async function relay(bed: TestBed, target: string, roundTripMs = 0): Promise<Relay> {
  const pairs = new Set<{ client: Socket; upstream: Socket }>();
  const state = { opened: 0, isDown: false };
  const server = createServer({ noDelay: true }, (client) => {
    if (state.isDown) return void client.destroy();
    state.opened++;
    const upstream = connect({ port: Number(target.split(":")[1]), host: "127.0.0.1", noDelay: true }).on(
      "error",
      () => client.destroy(),
    );
    const pair = { client, upstream };
    pairs.add(pair);
    client.on("close", () => pairs.delete(pair) && upstream.destroy());
    if (roundTripMs === 0) return void client.pipe(upstream).pipe(client);
    setTimeout(() => carry(client, upstream, roundTripMs / 2), roundTripMs);
    carry(upstream, client, roundTripMs / 2);
  });
  return Object.assign(state, {
    host: await listenOn(bed, server),
    open: () => pairs.size,
    goSilent() {
      for (const { client, upstream } of pairs) {
        client.unpipe().resume();
        upstream.unpipe().resume();
      }
    },
    goDown() {
      state.isDown = true;
      for (const { client } of pairs) client.destroy();
    },
  });
}

function carry(from: Socket, to: Socket, delayMs: number): void {
  from.on("data", (chunk) => setTimeout(() => to.write(chunk), delayMs));
  from.on("end", () => setTimeout(() => to.end(), delayMs));
}
