import { createReadStream } from "node:fs";
import { mkdir, readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import {
  type Descriptor,
  ImageIndex,
  MEDIA_TYPES,
  OCI_ANNOTATIONS,
  Tag,
} from "../../schemas/external/oci.ts";
import type { Limits } from "../../schemas/limits.ts";
import { digestMismatch, digestOf, hexOf } from "../base/digest.ts";
import {
  diskFailure,
  ifPresent,
  onDisk,
  readFileIfPresent,
  readWholeFile,
  writeFileAtomically,
} from "../base/disk.ts";
import { codeOf, Failure } from "../base/failure.ts";
import { tryParseJson } from "../base/json.ts";
import { checkLimit } from "../base/limits.ts";
import type { BlobContent } from "../net/transport.ts";
import { describeManifest, readRawManifest } from "./manifest.ts";
import { formatReference, isDigest, type Location } from "./reference.ts";
import {
  blobNotFound,
  type ManifestReceipt,
  nameVersion,
  type RawManifest,
  type Repository,
} from "./repository.ts";

const MARKER = "oci-layout";

/** A folder in the OCI image layout, as oras, crane and skopeo read and write it. */
export class Layout implements Repository {
  readonly name: string;
  readonly location: Location;
  readonly #folder: string;
  readonly #limits: Limits;
  #created: Promise<void> | undefined;

  constructor(folder: string, limits: Limits) {
    this.location = { kind: "layout", folder };
    this.name = formatReference(this.location);
    this.#folder = folder;
    this.#limits = limits;
  }

  async resolve(version: string): Promise<string | undefined> {
    if (isDigest(version)) return (await this.hasBlob(version)) ? version : undefined;
    return (await this.#readIndex()).manifests.findLast((entry) => tagOf(entry) === version)?.digest;
  }

  async getManifest(version: string): Promise<RawManifest | undefined> {
    const digest = await this.resolve(version);
    const size = digest === undefined ? undefined : await this.#sizeOf(digest);
    if (digest === undefined || size === undefined) return undefined;
    const subject = `the manifest of ${nameVersion(this, version)}`;
    checkLimit(this.#limits, "manifest", size, subject);
    const bytes = await readWholeFile(this.#pathOf(digest));
    if (digestOf(bytes) !== digest)
      throw digestMismatch(subject, `its content has the digest ${digestOf(bytes)}`);
    return readRawManifest(bytes);
  }

  async putManifest(
    version: string,
    manifest: RawManifest,
    { isChild = false } = {},
  ): Promise<ManifestReceipt> {
    const descriptor = describeManifest(manifest);
    await this.putBlob(descriptor, manifest.bytes);
    if (isChild) return { isIndexed: false };
    await this.#updateIndex((entries) => {
      if (isDigest(version)) {
        return entries.some((entry) => entry.digest === manifest.digest) ? entries : [...entries, descriptor];
      }
      const replaced = (entry: Descriptor): boolean =>
        tagOf(entry) === version || (tagOf(entry) === undefined && entry.digest === manifest.digest);
      const tagged = { ...descriptor, annotations: { [OCI_ANNOTATIONS.refName]: version } };
      return [...entries.filter((entry) => !replaced(entry)), tagged];
    });
    return { isIndexed: false };
  }

  listReferrers(): Promise<undefined> {
    return Promise.resolve(undefined);
  }

  /** Lists only names that are valid tags. This excludes the full names of images that were copied with a bundle. */
  async listTags(): Promise<string[] | undefined> {
    if (!(await readFileIfPresent(join(this.#folder, MARKER)))) return undefined;
    return (await this.#readIndex()).manifests.flatMap((entry) => Tag.safeParse(tagOf(entry)).data ?? []);
  }

  async hasBlob(digest: string): Promise<boolean> {
    return (await this.#sizeOf(digest)) !== undefined;
  }

  async *openBlob({ digest }: Descriptor): AsyncGenerator<Uint8Array> {
    try {
      yield* createReadStream(this.#pathOf(digest)) as AsyncIterable<Uint8Array>;
    } catch (error) {
      throw codeOf(error) === "ENOENT" ? blobNotFound(this, digest) : diskFailure(`read ${this.name}`, error);
    }
  }

  async putBlob(descriptor: Descriptor, content: BlobContent): Promise<void> {
    this.#created ??= this.#create();
    await this.#created;
    await writeFileAtomically(
      this.#pathOf(descriptor.digest),
      typeof content === "function" ? content() : content,
    );
  }

  #pathOf(digest: string): string {
    return join(this.#folder, "blobs", "sha256", hexOf(digest));
  }

  async #sizeOf(digest: string): Promise<number | undefined> {
    return (await onDisk(`read ${this.name}`, () => ifPresent(stat(this.#pathOf(digest)))))?.size;
  }

  #create(): Promise<void> {
    return onDisk(`write to ${this.name}`, async () => {
      await mkdir(this.#folder, { recursive: true });
      const names = await readdir(this.#folder);
      if (names.includes(MARKER)) return;
      // Accept temporary files of the marker, because a concurrent push may be writing it.
      if (names.some((name) => !name.startsWith(MARKER) && !name.startsWith(".") && name !== "lost+found")) {
        throw new Failure(
          "InvalidSpec",
          `${this.#folder} holds other files and is not an OCI layout; name a new folder`,
        );
      }
      await writeFileAtomically(join(this.#folder, MARKER), JSON.stringify({ imageLayoutVersion: "1.0.0" }));
    });
  }

  async #readIndex(): Promise<ImageIndex> {
    const path = join(this.#folder, "index.json");
    const bytes = await readFileIfPresent(path);
    if (!bytes) return { schemaVersion: 2, mediaType: MEDIA_TYPES.ociIndex, manifests: [] };
    const index = ImageIndex.safeParse(tryParseJson(bytes));
    if (index.success) return index.data;
    throw new Failure("UnknownFormat", `${path} is not a valid OCI index; restore it, or use a new folder`);
  }

  /** Updates index.json under a file lock, so that concurrent pushes do not overwrite each other's tags. */
  #updateIndex(change: (entries: Descriptor[]) => Descriptor[]): Promise<void> {
    const path = join(this.#folder, "index.json");
    return onDisk(`write ${path}`, async () => {
      // proper-lockfile is imported late because it installs signal handlers, which would keep Ctrl-C from ending a
      // long lint.
      const { lock } = (await import("proper-lockfile")).default;
      const retries = { retries: 400, minTimeout: 5, maxTimeout: 50, randomize: true };
      const unlock = await lock(path, { realpath: false, retries });
      try {
        const index = await this.#readIndex();
        await writeFileAtomically(path, JSON.stringify({ ...index, manifests: change(index.manifests) }));
      } finally {
        await unlock();
      }
    });
  }
}

function tagOf(entry: Descriptor): string | undefined {
  return entry.annotations?.[OCI_ANNOTATIONS.refName];
}
