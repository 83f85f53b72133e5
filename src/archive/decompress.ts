import { createGunzip } from "node:zlib";
import { slices } from "../base/limits.ts";
import { decompressZstd, isZstd } from "./zstd.ts";

const CHUNK_BYTES = 64 * 1024;

export function isGzip(bytes: Uint8Array): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b;
}

/** Goes by the first bytes, because producers often label a layer with the wrong compression. */
export function decompress(bytes: Uint8Array): AsyncIterable<Uint8Array> | Iterable<Uint8Array> {
  if (isZstd(bytes)) return decompressZstd(bytes);
  return isGzip(bytes) ? createGunzip({ chunkSize: CHUNK_BYTES }).end(bytes) : slices(bytes, CHUNK_BYTES);
}
