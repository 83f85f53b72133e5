import { createGunzip } from "node:zlib";
import { slices } from "../base/limits.ts";
import { decompressZstd, isZstd } from "./zstd.ts";

const CHUNK_BYTES = 64 * 1024;

export function isGzip(bytes: Uint8Array): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b;
}

/** Detects the compression from the first bytes, because tools often give a layer the wrong media type. */
export function decompress(bytes: Uint8Array): AsyncIterable<Uint8Array> | Iterable<Uint8Array> {
  if (isZstd(bytes)) return decompressZstd(bytes);
  return isGzip(bytes) ? createGunzip({ chunkSize: CHUNK_BYTES }).end(bytes) : slices(bytes, CHUNK_BYTES);
}
