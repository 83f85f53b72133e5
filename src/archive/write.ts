import { createHash } from "node:crypto";
import { setImmediate as nextTurn } from "node:timers/promises";
import { pack } from "tar-stream";
import { compareText, type FileTree, parentsOf } from "../../schemas/file-tree.ts";
import { gzipMember } from "./compressor.ts";

// Do not change this size: it determines the digest of every bundle that is larger.
const GZIP_MEMBER_BYTES = 4 * 1024 * 1024;

export interface Tarball {
  bytes: Buffer;
  /** The digest of the uncompressed tar. */
  tarDigest: string;
  tarSize: number;
}

/**
 * Creates a tar.gz. The same tree produces the same bytes on every machine, which Node's zlib does not guarantee. A
 * large tar is split into several gzip members. This limits the compressor's memory and how long it blocks the event
 * loop.
 */
export async function writeTarball(tree: FileTree, mtime = new Date(0)): Promise<Tarball> {
  const hash = createHash("sha256");
  const members: Uint8Array[] = [];
  let tarSize = 0;
  for await (const block of inBlocks(writeTar(tree, mtime), GZIP_MEMBER_BYTES)) {
    if (members.length > 0) await nextTurn();
    hash.update(block);
    tarSize += block.length;
    members.push(gzipMember(block));
  }
  return { bytes: Buffer.concat(members), tarDigest: `sha256:${hash.digest("hex")}`, tarSize };
}

function writeTar(tree: FileTree, mtime: Date): AsyncIterable<Uint8Array> {
  // oras cannot extract a file unless its folders have entries of their own.
  const folders = new Set([...tree.keys()].flatMap(parentsOf).map((folder) => `${folder}/`));
  const tar = pack();
  for (const name of [...folders, ...tree.keys()].sort(compareText)) {
    const file = tree.get(name);
    const header = { name, mtime, uid: 0, gid: 0, mode: !file || file.executable ? 0o755 : 0o644 };
    if (file) tar.entry({ ...header, type: "file" }, file.data);
    else tar.entry({ ...header, type: "directory" });
  }
  tar.finalize();
  return tar as AsyncIterable<Uint8Array>;
}

async function* inBlocks(source: AsyncIterable<Uint8Array>, blockBytes: number): AsyncGenerator<Buffer> {
  let pieces: Uint8Array[] = [];
  let size = 0;
  for await (let chunk of source) {
    while (size + chunk.length >= blockBytes) {
      const room = blockBytes - size;
      yield Buffer.concat([...pieces, chunk.subarray(0, room)]);
      chunk = chunk.subarray(room);
      pieces = [];
      size = 0;
    }
    pieces.push(chunk);
    size += chunk.length;
  }
  if (size > 0) yield Buffer.concat(pieces);
}
