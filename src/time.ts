/** RFC 3339 in whole seconds, as Kubernetes writes times. */
export function timestamp(time: Date = new Date()): string {
  return time.toISOString().replace(/\.\d+Z$/, "Z");
}
