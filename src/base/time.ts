/** Formats a time as Kubernetes does: RFC 3339 in whole seconds. */
export function timestamp(time: Date = new Date()): string {
  return time.toISOString().replace(/\.\d+Z$/, "Z");
}

/** Formats a time as a Kubernetes MicroTime, which Leases use. */
export function microTimestamp(timeMs: number): string {
  return new Date(timeMs).toISOString().replace("Z", "000Z");
}
