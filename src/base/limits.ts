import { type LimitName, LIMITS, type Limits } from "../../schemas/limits.ts";
import { Failure } from "./failure.ts";

export function formatBytes(bytes: number): string {
  const units = ["B", "KiB", "MiB", "GiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${units[power] ?? ""}`;
}

export function formatLimit(name: LimitName, amount: number): string {
  const { unit } = LIMITS[name];
  return unit === "bytes" ? formatBytes(amount) : `${amount} ${unit}`;
}

export function limitExceeded(limits: Limits, name: LimitName, subject: string): Failure {
  return new Failure(
    "LimitExceeded",
    `${subject} exceeds the "${name}" limit of ${formatLimit(name, limits[name])}; make it smaller, or raise the limit with --limit ${name}=N`,
    { permanent: true },
  );
}

export function checkLimit(limits: Limits, name: LimitName, amount: number, subject: string): void {
  if (amount > limits[name]) throw limitExceeded(limits, name, subject);
}

/** Reads a whole stream. Returns undefined as soon as the stream exceeds `maxBytes`. */
export async function readAtMost(
  source: AsyncIterable<Uint8Array>,
  maxBytes: number,
): Promise<Buffer | undefined> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of source) {
    size += chunk.length;
    if (size > maxBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks, size);
}

export function* slices(bytes: Uint8Array, size: number): Generator<Uint8Array> {
  for (let start = 0; start < bytes.length; start += size) yield bytes.subarray(start, start + size);
}
