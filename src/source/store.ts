// `src/source` turns a Bundle into an artifact that the controller stores and serves. `Source.refresh` checks the
// operator's policy, selects a tag, resolves it to a digest, verifies the signature, downloads and validates the
// files, and puts one tar.gz in the `ArtifactStore`. `artifactRoute` serves the stored files over HTTP.
import { createHash } from "node:crypto";
import { appendFile, type FileHandle, mkdir, open, readdir, readFile, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { LRUCache } from "lru-cache";
import { digestOf, hexOf, shortHash } from "../base/digest.ts";
import { ifPresent, onDisk, PARTIAL_SUFFIX, writeFileAtomically } from "../base/disk.ts";
import { codeOf, Failure } from "../base/failure.ts";
import { formatBytes } from "../base/limits.ts";

/**
 * The permission of one Bundle to read one file. A Bundle gets it by downloading the content with its own
 * credentials.
 */
export interface ReadGrant {
  digest: string;
  /** The Bundle's UID. */
  reader: string;
}

/** A small file is returned as bytes. A large file is returned as a handle, which the caller must close. */
export type StoredFile = { size: number } & ({ bytes: Buffer; handle?: undefined } | { handle: FileHandle });

interface OpenFile {
  handle: FileHandle;
  size: number;
}

export interface Capacity {
  maxBytes: number;
  /** Returns the files that must not be evicted. */
  pinned: () => ReadGrant[];
}

interface Entry {
  size: number;
  storedAtMs: number;
  /** When each reader last used or referenced the file. The key is the hash of the reader's UID. */
  lastUsedMs: Map<string, number>;
  /** How each reader fetched the file. The origins are also saved in the reader's `.claim` file, one on each line. */
  origins: Map<string, Set<string>>;
  /** The file's inode, size and change time when its content was last verified against its digest. */
  checked?: string;
}

/**
 * A new file is not evicted for this long. It is not pinned yet only because the Bundle's status is still being
 * written.
 */
const NEW_FILE_GRACE_MS = 2000;
const LARGEST_IN_MEMORY = 4 * 1024 * 1024;
const GRANT_FILE = /^([0-9a-f]{64})\.([0-9a-f]{16})\.claim$/;
const CONTENT_FILE = /^([0-9a-f]{64})\.tar\.gz$/;

/**
 * Stores the served tarballs on disk by the digest of their content. The store is a cache: a file that is missing or
 * does not match its digest is a miss. Equal content is stored once, but a reader needs a `ReadGrant`, not only the
 * digest.
 */
export class ArtifactStore {
  readonly #folder: string;
  readonly #capacity: Capacity;
  readonly #entries = new Map<string, Entry>();
  /** Caches small files for one second, so that many concurrent consumers cause only one disk read. */
  readonly #recent = new LRUCache<string, Buffer>({
    maxSize: 4 * LARGEST_IN_MEMORY,
    sizeCalculation: ({ length }) => length + 1024,
    ttl: 1000,
    ttlAutopurge: true,
  });
  readonly #changes = new Map<string, Promise<void>>();

  private constructor(folder: string, capacity: Capacity) {
    this.#capacity = capacity;
    this.#folder = folder;
  }

  static open(root: string, capacity: Capacity): Promise<ArtifactStore> {
    const store = new ArtifactStore(join(root, "artifacts-v1"), capacity);
    return onDisk(`use ${root} for storage`, async () => {
      await mkdir(store.#folder, { recursive: true, mode: 0o700 });
      for (const name of await readdir(store.#folder)) {
        const [, hex, reader] = GRANT_FILE.exec(name) ?? CONTENT_FILE.exec(name) ?? [];
        const entry = hex ? store.#entry(hex) : undefined;
        if (reader) {
          entry?.lastUsedMs.set(reader, performance.now());
          const lines = (await readFile(join(store.#folder, name), "utf8")).split("\n");
          entry?.origins.set(reader, new Set(lines.filter(Boolean)));
        } else if (entry) entry.size = (await stat(join(store.#folder, name))).size;
        if (name.endsWith(PARTIAL_SUFFIX)) await rm(join(store.#folder, name), { force: true });
      }
      return store;
    });
  }

  /** Stores content for a reader, and returns its digest. */
  put(content: Uint8Array, reader: string): Promise<string> {
    const digest = digestOf(content);
    const hex = hexOf(digest);
    const readerHash = shortHash(reader);
    return this.#change(hex, "store the artifact", async () => {
      const entry = this.#entry(hex);
      const previousSize = entry.size;
      const write = (): Promise<void> => writeFileAtomically(this.#contentPath(hex), content, 0o600);
      // Count the size before writing, because other files may be stored concurrently.
      entry.size = content.length;
      try {
        await this.#makeRoom(content.length);
        await write().catch(async (error: unknown) => {
          if (codeOf((error as Error).cause) !== "ENOSPC") throw error;
          await this.#evict(Infinity);
          await write();
        });
      } catch (error) {
        entry.size = previousSize;
        throw error;
      }
      const [stats] = await Promise.all([
        stat(this.#contentPath(hex)),
        appendFile(this.#grantPath(hex, readerHash), ""),
      ]);
      entry.storedAtMs = performance.now();
      entry.checked = stampOf(stats);
      entry.lastUsedMs.set(readerHash, performance.now());
      return digest;
    });
  }

  /** Records how a reader fetched a stored file, so that `withOrigin` can find the file, also after a restart. */
  async addOrigin({ digest, reader }: ReadGrant, origin: string): Promise<void> {
    const hex = hexOf(digest);
    const readerHash = shortHash(reader);
    if (this.#entries.get(hex)?.origins.get(readerHash)?.has(origin)) return;
    await this.#change(hex, "store the artifact", async () => {
      const entry = this.#entries.get(hex);
      if (!entry?.lastUsedMs.has(readerHash)) return;
      await ifPresent(appendFile(this.#grantPath(hex, readerHash), `\n${origin}`));
      entry.origins.set(readerHash, (entry.origins.get(readerHash) ?? new Set<string>()).add(origin));
    });
  }

  /** Returns the reader's files that have an origin with this prefix. */
  withOrigin(reader: string, start: string): (ReadGrant & { size: number })[] {
    const readerHash = shortHash(reader);
    return [...this.#entries]
      .filter(([, { origins }]) =>
        [...(origins.get(readerHash) ?? [])].some((origin) => origin.startsWith(start)),
      )
      .map(([hex, { size }]) => ({ digest: `sha256:${hex}`, reader, size }));
  }

  /** Returns the file, verified against its digest, or undefined on a miss. */
  async read(grant: ReadGrant): Promise<StoredFile | undefined> {
    const key = `${grant.digest} ${grant.reader}`;
    const recent = this.#recent.get(key);
    if (recent) return { bytes: recent, size: recent.length };
    const file = await this.#open(grant);
    if (!file || file.size > LARGEST_IN_MEMORY) return file;
    const bytes = await onDisk("read the stored artifact", () =>
      file.handle.readFile().finally(() => file.handle.close()),
    );
    if (digestOf(bytes) !== grant.digest) return undefined;
    this.#recent.set(key, bytes);
    return { bytes, size: bytes.length };
  }

  /** Reports whether the reader has stored the file. This does not check the disk, so the file may be damaged. */
  hasGrant({ digest, reader }: ReadGrant): boolean {
    return this.#entries.get(hexOf(digest))?.lastUsedMs.has(shortHash(reader)) ?? false;
  }

  #open({ digest, reader }: ReadGrant): Promise<OpenFile | undefined> {
    const hex = hexOf(digest);
    const readerHash = shortHash(reader);
    return onDisk("read the stored artifact", async () => {
      const entry = this.#entries.get(hex);
      if (!entry?.lastUsedMs.has(readerHash)) return undefined;
      entry.lastUsedMs.set(readerHash, performance.now());
      const handle = await ifPresent(open(this.#contentPath(hex)));
      if (!handle) return undefined;
      let file: OpenFile | undefined;
      try {
        const stats = await handle.stat();
        if (entry.checked !== stampOf(stats) && (await hashOf(handle)) !== hex) return undefined;
        entry.checked = stampOf(stats);
        file = { handle, size: stats.size };
        return file;
      } finally {
        if (!file) await handle.close();
      }
    });
  }

  /** Reports whether the file is on disk, matches its digest, and may be read by this reader. */
  async has(grant: ReadGrant): Promise<boolean> {
    const file = await this.#open(grant);
    await file?.handle.close();
    return file !== undefined;
  }

  /**
   * Removes the grants that were not used or listed in `wanted` for `graceMs`, and the files that have no grant left.
   */
  async collectGarbage(wanted: Iterable<ReadGrant>, graceMs: number): Promise<void> {
    const nowMs = performance.now();
    for (const { digest, reader } of wanted) {
      const readers = this.#entries.get(hexOf(digest))?.lastUsedMs;
      if (readers?.has(shortHash(reader))) readers.set(shortHash(reader), nowMs);
    }
    for (const hex of [...this.#entries.keys()])
      await this.#change(hex, "remove old artifacts", async () => {
        const readers = this.#entries.get(hex)?.lastUsedMs;
        for (const [reader, atMs] of readers ?? []) {
          if (atMs >= nowMs || nowMs - atMs < graceMs) continue;
          readers?.delete(reader);
          this.#entries.get(hex)?.origins.delete(reader);
          await rm(this.#grantPath(hex, reader), { force: true });
        }
        if (readers?.size === 0) await this.#remove(hex);
      });
  }

  async #makeRoom(size: number): Promise<void> {
    const { maxBytes } = this.#capacity;
    let excess = -maxBytes;
    for (const entry of this.#entries.values()) excess += entry.size;
    if (excess <= 0 || (size <= maxBytes && (await this.#evict(excess)) >= excess)) return;
    const message = `the store has no room for ${formatBytes(size)} within its limit of ${formatBytes(maxBytes)}; raise --storage-limit, or delete Bundles`;
    throw new Failure("StorageOperationFailed", message);
  }

  /** Removes files that are not pinned, oldest first, until `bytes` bytes are free. They can be fetched again. */
  async #evict(bytes: number): Promise<number> {
    const kept = new Set(this.#capacity.pinned().map(({ digest }) => hexOf(digest)));
    let freed = 0;
    for (const [hex, { size, storedAtMs }] of this.#entries) {
      if (freed >= bytes) break;
      if (kept.has(hex) || this.#changes.has(hex) || performance.now() - storedAtMs < NEW_FILE_GRACE_MS)
        continue;
      await this.#change(hex, "remove old artifacts", () => this.#remove(hex));
      freed += size;
    }
    return freed;
  }

  async #remove(hex: string): Promise<void> {
    const readers = [...(this.#entries.get(hex)?.lastUsedMs.keys() ?? [])];
    this.#entries.delete(hex);
    for (const path of [this.#contentPath(hex), ...readers.map((reader) => this.#grantPath(hex, reader))])
      await rm(path, { force: true });
  }

  /**
   * Runs the changes to one file in sequence, so that garbage collection cannot remove a file that is being stored
   * again.
   */
  #change<T>(hex: string, action: string, work: () => Promise<T>): Promise<T> {
    const change = Promise.resolve(this.#changes.get(hex)).then(() => onDisk(action, work));
    const forget = (): void => {
      if (this.#changes.get(hex) === ended) this.#changes.delete(hex);
    };
    const ended = change.then(forget, forget);
    this.#changes.set(hex, ended);
    return change;
  }

  #entry(hex: string): Entry {
    const entry = this.#entries.get(hex) ?? {
      size: 0,
      storedAtMs: -Infinity,
      lastUsedMs: new Map<string, number>(),
      origins: new Map<string, Set<string>>(),
    };
    this.#entries.set(hex, entry);
    return entry;
  }

  #contentPath(hex: string): string {
    return join(this.#folder, `${hex}.tar.gz`);
  }

  #grantPath(hex: string, reader: string): string {
    return join(this.#folder, `${hex}.${reader}.claim`);
  }
}

function stampOf({ ino, size, ctimeMs }: { ino: number; size: number; ctimeMs: number }): string {
  return `${ino}:${size}:${ctimeMs}`;
}

async function hashOf(handle: FileHandle): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of handle.createReadStream({ start: 0, autoClose: false }))
    hash.update(chunk as Buffer);
  return hash.digest("hex");
}
