import { gzip } from "libdeflate";

// Do not change this level or the version of libdeflate: both determine the digest of every bundle.
const LEVEL = 6;
const PROCESS_EVENTS = ["uncaughtException", "unhandledRejection"];

/**
 * Compresses one block as a gzip member. On first use libdeflate adds process handlers that rethrow errors. This
 * function removes them, because they would crash a program that has its own handlers.
 */
export function gzipMember(block: Uint8Array): Uint8Array {
  const host: NodeJS.EventEmitter = process;
  const before = PROCESS_EVENTS.flatMap((event) => host.listeners(event));
  const member = gzip(block, LEVEL);
  for (const event of PROCESS_EVENTS) {
    for (const listener of host.listeners(event))
      if (!before.includes(listener)) host.off(event, listener as () => void);
  }
  return member;
}
