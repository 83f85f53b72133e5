import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { connect, createServer } from "node:net";

/** Listens on loopback until the bed stops, and gives `127.0.0.1:PORT`. */
export async function listenOn(bed, server) {
  const sockets = new Set();
  server.on("connection", (socket) =>
    sockets.add(socket.on("error", () => undefined).on("close", () => sockets.delete(socket))),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  bed.onStop(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return `127.0.0.1:${server.address().port}`;
}

export function mockServer(bed, handler) {
  return listenOn(bed, createHttpServer(handler));
}

/** Accepts connections and never answers. */
export function blackHole(bed) {
  return listenOn(bed, createServer());
}

/** A TCP relay that counts its connections, and can leave the open ones hanging or refuse all. */
export async function relay(bed, target) {
  const pairs = new Set();
  const state = { opened: 0, isDown: false };
  const server = createServer((client) => {
    if (state.isDown) return client.destroy();
    state.opened++;
    const upstream = connect(Number(target.split(":")[1]), "127.0.0.1").on("error", () => client.destroy());
    const pair = { client, upstream };
    pairs.add(pair);
    client.on("close", () => pairs.delete(pair) && upstream.destroy());
    client.pipe(upstream).pipe(client);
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
