import { createGunzip } from "node:zlib";

const CHUNK_BYTES = 64 * 1024;

export function isGzip(bytes: Uint8Array): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b;
}

/** Goes by the first bytes, because producers often label a layer with the wrong compression. */
export function decompress(bytes: Uint8Array): AsyncIterable<Uint8Array> | Iterable<Uint8Array> {
  return isGzip(bytes) ? createGunzip({ chunkSize: CHUNK_BYTES }).end(bytes) : slices(bytes, CHUNK_BYTES);
}

function* slices(bytes: Uint8Array, size: number): Generator<Uint8Array> {
  for (let start = 0; start < bytes.length; start += size) yield bytes.subarray(start, start + size);
}
