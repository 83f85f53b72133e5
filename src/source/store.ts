import { createHash } from "node:crypto";
import { appendFile, type FileHandle, mkdir, open, readdir, readFile, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { LRUCache } from "lru-cache";
import { digestOf, hexOf, shortHash } from "../base/digest.ts";
import { ifPresent, onDisk, PARTIAL_SUFFIX, writeFileAtomically } from "../base/disk.ts";
import { codeOf, Failure } from "../base/failure.ts";
import { formatBytes } from "../base/limits.ts";

/** One Bundle's right to read one file, which it earns by downloading the content with its own credentials. */
export interface ReadGrant {
  digest: string;
  /** The Bundle's UID. */
  reader: string;
}

/** A small one is in memory. The caller closes the handle of a large one. */
export type StoredFile = { size: number } & ({ bytes: Buffer; handle?: undefined } | { handle: FileHandle });

interface OpenFile {
  handle: FileHandle;
  size: number;
}

export interface Capacity {
  maxBytes: number;
  /** What is not given up to make room. */
  pinned: () => ReadGrant[];
}

interface Entry {
  size: number;
  storedAtMs: number;
  /** When each reader, by the hash of its UID, last wanted the file. */
  wantedAtMs: Map<string, number>;
  /** How each reader got the file. They are kept in its claim file, one on each line. */
  origins: Map<string, Set<string>>;
  /** The file's identity and change time when its content was last found to match its digest. */
  checked?: string;
}

/** A file that was just stored is not essential yet only because its status is still being written. */
const UNANNOUNCED_MS = 2000;
const LARGEST_IN_MEMORY = 4 * 1024 * 1024;
const CLAIM_FILE = /^([0-9a-f]{64})\.([0-9a-f]{16})\.claim$/;
const CONTENT_FILE = /^([0-9a-f]{64})\.tar\.gz$/;

/**
 * Served tarballs on disk, by the digest of their content. It is a cache: a file that is missing or does not
 * match its digest is a miss. Equal content is stored once, but knowing its digest is not enough to read it.
 */
export class ArtifactStore {
  readonly #folder: string;
  readonly #capacity: Capacity;
  readonly #entries = new Map<string, Entry>();
  /** What many consumers ask for at once is read from disk once a second. */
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
        const [, hex, reader] = CLAIM_FILE.exec(name) ?? CONTENT_FILE.exec(name) ?? [];
        const entry = hex ? store.#entry(hex) : undefined;
        if (reader) {
          entry?.wantedAtMs.set(reader, performance.now());
          const lines = (await readFile(join(store.#folder, name), "utf8")).split("\n");
          entry?.origins.set(reader, new Set(lines.filter(Boolean)));
        } else if (entry) entry.size = (await stat(join(store.#folder, name))).size;
        if (name.endsWith(PARTIAL_SUFFIX)) await rm(join(store.#folder, name), { force: true });
      }
      return store;
    });
  }

  /** Gives the content's digest. */
  put(content: Uint8Array, reader: string): Promise<string> {
    const digest = digestOf(content);
    const [hex, readerHash] = [hexOf(digest), shortHash(reader)];
    return this.#change(hex, "store the artifact", async () => {
      const entry = this.#entry(hex);
      const earlierSize = entry.size;
      const write = (): Promise<void> => writeFileAtomically(this.#contentPath(hex), content, 0o600);
      // Counted from now, since other files are being stored too.
      entry.size = content.length;
      try {
        await this.#makeRoom(content.length);
        await write().catch(async (error: unknown) => {
          if (codeOf((error as Error).cause) !== "ENOSPC") throw error;
          await this.#evict(Infinity);
          await write();
        });
      } catch (error) {
        entry.size = earlierSize;
        throw error;
      }
      const [stats] = await Promise.all([
        stat(this.#contentPath(hex)),
        appendFile(this.#claimPath(hex, readerHash), ""),
      ]);
      entry.storedAtMs = performance.now();
      entry.checked = stampOf(stats);
      entry.wantedAtMs.set(readerHash, performance.now());
      return digest;
    });
  }

  /** Notes how a reader got a file that it has stored, so that it can find the file by that after a restart. */
  async addOrigin({ digest, reader }: ReadGrant, origin: string): Promise<void> {
    const [hex, readerHash] = [hexOf(digest), shortHash(reader)];
    if (this.#entries.get(hex)?.origins.get(readerHash)?.has(origin)) return;
    await this.#change(hex, "store the artifact", async () => {
      const entry = this.#entries.get(hex);
      if (!entry?.wantedAtMs.has(readerHash)) return;
      await ifPresent(appendFile(this.#claimPath(hex, readerHash), `\n${origin}`));
      entry.origins.set(readerHash, (entry.origins.get(readerHash) ?? new Set<string>()).add(origin));
    });
  }

  /** The files for which the reader has noted an origin that begins with this. */
  withOrigin(reader: string, start: string): (ReadGrant & { size: number })[] {
    const readerHash = shortHash(reader);
    return [...this.#entries]
      .filter(([, { origins }]) =>
        [...(origins.get(readerHash) ?? [])].some((origin) => origin.startsWith(start)),
      )
      .map(([hex, { size }]) => ({ digest: `sha256:${hex}`, reader, size }));
  }

  /** The file, known to match its digest; undefined on a miss. */
  async read(claim: ReadGrant): Promise<StoredFile | undefined> {
    const key = `${claim.digest} ${claim.reader}`;
    const recent = this.#recent.get(key);
    if (recent) return { bytes: recent, size: recent.length };
    const file = await this.#open(claim);
    if (!file || file.size > LARGEST_IN_MEMORY) return file;
    const bytes = await onDisk("read the stored artifact", () =>
      file.handle.readFile().finally(() => file.handle.close()),
    );
    if (digestOf(bytes) !== claim.digest) return undefined;
    this.#recent.set(key, bytes);
    return { bytes, size: bytes.length };
  }

  /** Whether the reader has stored it. The file may have been damaged since. */
  knows({ digest, reader }: ReadGrant): boolean {
    return this.#entries.get(hexOf(digest))?.wantedAtMs.has(shortHash(reader)) ?? false;
  }

  #open({ digest, reader }: ReadGrant): Promise<OpenFile | undefined> {
    const [hex, readerHash] = [hexOf(digest), shortHash(reader)];
    return onDisk("read the stored artifact", async () => {
      const entry = this.#entries.get(hex);
      if (!entry?.wantedAtMs.has(readerHash)) return undefined;
      entry.wantedAtMs.set(readerHash, performance.now());
      const handle = await ifPresent(open(this.#contentPath(hex)));
      if (!handle) return undefined;
      let file: OpenFile | undefined;
      try {
        const stats = await handle.stat();
        if (entry.checked !== stampOf(stats) && (await hashOf(handle)) !== hex) return undefined;
        entry.checked = stampOf(stats);
        return (file = { handle, size: stats.size });
      } finally {
        if (!file) await handle.close();
      }
    });
  }

  /** Looks at the disk. */
  async has(claim: ReadGrant): Promise<boolean> {
    const file = await this.#open(claim);
    await file?.handle.close();
    return file !== undefined;
  }

  /** Removes what nobody has wanted for `graceMs`. */
  async collectGarbage(wanted: Iterable<ReadGrant>, graceMs: number): Promise<void> {
    const nowMs = performance.now();
    for (const { digest, reader } of wanted) {
      const readers = this.#entries.get(hexOf(digest))?.wantedAtMs;
      if (readers?.has(shortHash(reader))) readers.set(shortHash(reader), nowMs);
    }
    for (const hex of [...this.#entries.keys()])
      await this.#change(hex, "remove old artifacts", async () => {
        const readers = this.#entries.get(hex)?.wantedAtMs;
        for (const [reader, atMs] of readers ?? []) {
          if (atMs >= nowMs || nowMs - atMs < graceMs) continue;
          readers?.delete(reader);
          this.#entries.get(hex)?.origins.delete(reader);
          await rm(this.#claimPath(hex, reader), { force: true });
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

  /** Removes files that are not essential, oldest first, until so many bytes are free. They can be fetched again. */
  async #evict(bytes: number): Promise<number> {
    const kept = new Set(this.#capacity.pinned().map(({ digest }) => hexOf(digest)));
    let freed = 0;
    for (const [hex, { size, storedAtMs }] of this.#entries) {
      if (freed >= bytes) break;
      if (kept.has(hex) || this.#changes.has(hex) || performance.now() - storedAtMs < UNANNOUNCED_MS)
        continue;
      await this.#change(hex, "remove old artifacts", () => this.#remove(hex));
      freed += size;
    }
    return freed;
  }

  async #remove(hex: string): Promise<void> {
    const readers = [...(this.#entries.get(hex)?.wantedAtMs.keys() ?? [])];
    this.#entries.delete(hex);
    for (const path of [this.#contentPath(hex), ...readers.map((reader) => this.#claimPath(hex, reader))])
      await rm(path, { force: true });
  }

  /** One at a time for each file, so that a sweep cannot remove one that is being stored again. */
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
      wantedAtMs: new Map<string, number>(),
      origins: new Map<string, Set<string>>(),
    };
    this.#entries.set(hex, entry);
    return entry;
  }

  #contentPath(hex: string): string {
    return join(this.#folder, `${hex}.tar.gz`);
  }

  #claimPath(hex: string, reader: string): string {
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
