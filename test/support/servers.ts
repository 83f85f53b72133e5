import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { listenOn } from "../bed/relay.ts";

export function mockServer(bed, handler) {
  return listenOn(bed, createHttpServer(handler));
}

/** Accepts connections and never answers. */
export function blackHole(bed) {
  return listenOn(bed, createServer());
}
