/** RFC 3339 in whole seconds, as Kubernetes writes times. */
export function timestamp(time: Date = new Date()): string {
  return time.toISOString().replace(/\.\d+Z$/, "Z");
}

/** As a Lease has it. */
export function microTimestamp(timeMs: number): string {
  return new Date(timeMs).toISOString().replace("Z", "000Z");
}
