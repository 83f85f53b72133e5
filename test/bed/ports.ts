import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

/**
 * A loopback port that stays ours until this process ends, so that a server can be restarted on it.
 * It lies below the range that outgoing connections use, and holding its UDP twin keeps other test beds off it.
 */
export async function reservePort(): Promise<number> {
  for (let attempt = 0; attempt < 1000; attempt++) {
    const port = randomInt(15_000, 32_000);
    const reservation = createSocket("udp4");
    const probe = createServer();
    try {
      await once(reservation.bind(port, "127.0.0.1"), "listening");
      await once(probe.listen(port, "127.0.0.1"), "listening");
      await once(probe.close(), "close");
      reservation.unref();
      return port;
    } catch {
      reservation.close();
    }
  }
  throw new Error("found no free port on 127.0.0.1");
}
