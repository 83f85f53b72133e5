import { setImmediate as nextTurn } from "node:timers/promises";

const FRAME_MAGIC = 0xfd2fb528;
const SKIPPABLE_MAGIC = 0x184d2a50;
/**
 * Four times the window that RFC 8878 asks decoders to support. A limit is needed because the decoder allocates
 * whatever size a frame declares.
 */
const MAX_WINDOW_BYTES = 32 * 1024 * 1024;
const MAX_BLOCK_BYTES = 128 * 1024;
/** Limits the decoder's work. It copies its whole window for each block, so many tiny blocks would take hours. */
const MAX_MOVED_BYTES = 256 * 1024 ** 3;

export function isZstd(bytes: Uint8Array): boolean {
  const magic = bytes.length >= 4 ? Buffer.from(bytes.subarray(0, 4)).readUInt32LE() : 0;
  return magic === FRAME_MAGIC || magic >>> 4 === SKIPPABLE_MAGIC >>> 4;
}

/**
 * Decompresses with fzstd, because Node 20's zlib has no zstd. Passing one block at a time limits how much output is
 * in memory at once.
 */
export async function* decompressZstd(compressed: Uint8Array): AsyncGenerator<Uint8Array> {
  const { Decompress } = await import("fzstd");
  const bytes = Buffer.from(compressed.buffer, compressed.byteOffset, compressed.length);
  const output: Uint8Array[] = [];
  let moved = 0;
  for (let start = 0; start < bytes.length;) {
    if (bytes.readUInt32LE(start) >>> 4 === SKIPPABLE_MAGIC >>> 4) {
      start += 8 + bytes.readUInt32LE(start + 4);
      continue;
    }
    const { headerBytes, windowBytes, checksumBytes } = readFrameHeader(bytes, start);
    const decoder = new Decompress((chunk) => output.push(chunk));
    let block = start + headerBytes;
    for (let isLast = false; !isLast; block = start) {
      const header = bytes.readUIntLE(block, 3);
      const isRunOfOneByte = ((header >> 1) & 3) === 1;
      isLast = (header & 1) === 1;
      const end = block + 3 + (isRunOfOneByte ? 1 : header >> 3) + (isLast ? checksumBytes : 0);
      if (header >> 3 > MAX_BLOCK_BYTES || end > bytes.length) throw new Error("a zstd block is too long");
      moved += Math.max(windowBytes, 1024 * 1024);
      if (moved > MAX_MOVED_BYTES) throw new Error("it has too many zstd blocks");
      decoder.push(bytes.subarray(start, end), isLast);
      start = end;
      yield* output.splice(0);
      await nextTurn();
    }
  }
}

/** Parses a frame header as defined in RFC 8878, section 3.1.1.1. */
function readFrameHeader(
  bytes: Buffer,
  start: number,
): { headerBytes: number; windowBytes: number; checksumBytes: number } {
  if (bytes.readUInt32LE(start) !== FRAME_MAGIC) throw new Error("a zstd frame is malformed");
  const flags = bytes.readUInt8(start + 4);
  const window = bytes.readUInt8(start + 5);
  const isSingleSegment = (flags & 0x20) !== 0;
  const sizeBytes = [Number(isSingleSegment), 2, 4, 8][flags >> 6] ?? 0;
  const sizeAt = start + (isSingleSegment ? 5 : 6) + ([0, 1, 2, 4][flags & 3] ?? 0);
  const contentBytes = bytes
    .subarray(sizeAt, sizeAt + sizeBytes)
    .reduceRight((size, byte) => size * 256 + byte, 0);
  const windowBytes = isSingleSegment
    ? contentBytes + (sizeBytes === 2 ? 256 : 0)
    : 2 ** (10 + (window >> 3)) * (1 + (window & 7) / 8);
  if (windowBytes > MAX_WINDOW_BYTES)
    throw new Error("its zstd window is over 32 MiB; compress it without --long or --ultra");
  return { headerBytes: sizeAt + sizeBytes - start, windowBytes, checksumBytes: flags & 4 };
}
