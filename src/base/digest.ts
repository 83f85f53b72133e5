import { createHash } from "node:crypto";
import { Failure } from "./failure.ts";

export function digestOf(content: Uint8Array | string): string {
  return `sha256:${createHash("sha256").update(content).digest("hex")}`;
}

export function hexOf(digest: string): string {
  return digest.slice(digest.indexOf(":") + 1);
}

/** Returns 64 bits of a hash, for names and for detecting changes. It is too short for verifying content. */
export function shortHash(content: Uint8Array | string): string {
  return hexOf(digestOf(content)).slice(0, 16);
}

export interface ExpectedContent {
  digest: string;
  size: number;
}

export function digestMismatch(subject: string, finding: string): Failure {
  return new Failure(
    "DigestMismatch",
    `${subject} is corrupt: ${finding}; it was damaged or tampered with, so restore it or push it again`,
  );
}

/** Passes a stream through, and throws unless the stream has the expected size and digest. */
export async function* verifying(
  source: AsyncIterable<Uint8Array>,
  expected: ExpectedContent,
  subject: string,
): AsyncGenerator<Uint8Array> {
  const hash = createHash("sha256");
  let size = 0;
  for await (const chunk of source) {
    size += chunk.length;
    if (size > expected.size) {
      throw digestMismatch(
        subject,
        `it is longer than the ${expected.size} bytes that its descriptor declares`,
      );
    }
    hash.update(chunk);
    yield chunk;
  }
  const actual = `sha256:${hash.digest("hex")}`;
  if (actual !== expected.digest) throw digestMismatch(subject, `its content has the digest ${actual}`);
  if (size !== expected.size) throw digestMismatch(subject, `it has ${size} bytes, not ${expected.size}`);
}

/** Reads and verifies content into one buffer of the expected size. The caller must check that size against a limit. */
export async function readVerified(
  source: AsyncIterable<Uint8Array>,
  expected: ExpectedContent,
  subject: string,
): Promise<Buffer> {
  const content = Buffer.allocUnsafe(expected.size);
  let offset = 0;
  for await (const chunk of verifying(source, expected, subject)) {
    content.set(chunk, offset);
    offset += chunk.length;
  }
  return content;
}
