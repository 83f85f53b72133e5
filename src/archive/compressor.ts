import { gzip } from "libdeflate";

// This value, and the library's version, decide the digest of every bundle.
const LEVEL = 6;
const PROCESS_EVENTS = ["uncaughtException", "unhandledRejection"];

/** On first use the library adds handlers to the process that throw, which would crash a program that has its own. */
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
