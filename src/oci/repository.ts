import type { Descriptor } from "../../schemas/external/oci.ts";
import { digestOf, readVerified } from "../base/digest.ts";
import { Failure } from "../base/failure.ts";
import type { BlobContent } from "../net/transport.ts";
import { isDigest, type Location } from "./reference.ts";

/** A manifest or an index, as the bytes that its digest covers. */
export interface RawManifest {
  mediaType: string;
  digest: string;
  bytes: Uint8Array;
}

export interface ManifestReceipt {
  /** The registry itself lists the manifest among the referrers of its subject. */
  isIndexed: boolean;
}

/** One repository of a registry, or an OCI layout. A `version` is a tag or a digest. */
export interface Repository {
  /** As messages name it. */
  readonly name: string;
  readonly location: Location;
  /** The digest that a version names, without downloading the manifest; undefined if there is none. */
  resolve(version: string): Promise<string | undefined>;
  /** One that is asked for by digest has been checked against it. */
  getManifest(version: string): Promise<RawManifest | undefined>;
  /** A child is one that an index will point to. */
  putManifest(
    version: string,
    manifest: RawManifest,
    options?: { isChild: boolean },
  ): Promise<ManifestReceipt>;
  /** Undefined if there is no referrers API. */
  listReferrers(digest: string): Promise<Descriptor[] | undefined>;
  /** Undefined if the repository does not exist. */
  listTags(): Promise<string[] | undefined>;
  hasBlob(digest: string): Promise<boolean>;
  /** The bytes as stored, unchecked: read them through `readBlob` or `verifying`. */
  openBlob(descriptor: Descriptor): AsyncIterable<Uint8Array>;
  /** A hint that a blob will follow soon, which saves it a round trip. It never fails. */
  expectBlob?(): void;
  /** If `alsoAt` is in the same registry, the blob is mounted from there instead of being sent. */
  putBlob(descriptor: Descriptor, content: BlobContent, alsoAt?: Location): Promise<void>;
}

export function nameVersion(repository: Pick<Repository, "name">, version: string): string {
  return `${repository.name}${isDigest(version) ? "@" : ":"}${version}`;
}

export function nameBlob(repository: Pick<Repository, "name">, digest: string): string {
  return `blob ${digest} of ${repository.name}`;
}

export function blobNotFound(repository: Repository, digest: string): Failure {
  return new Failure(
    "ArtifactNotFound",
    `${nameBlob(repository, digest)} is missing; push the artifact again`,
  );
}

function versionNotFound(repository: Repository, version: string): Failure {
  const what = isDigest(version) ? "digest" : "tag";
  return new Failure(
    "ArtifactNotFound",
    `${nameVersion(repository, version)} was not found; check the repository and the ${what}, or push it first`,
  );
}

export async function requireDigest(repository: Repository, version: string): Promise<string> {
  const digest = await repository.resolve(version);
  if (!digest) throw versionNotFound(repository, version);
  return digest;
}

export async function requireManifest(repository: Repository, version: string): Promise<RawManifest> {
  const manifest = await repository.getManifest(version);
  if (!manifest) throw versionNotFound(repository, version);
  return manifest;
}

/** The caller checks `descriptor.size` against its limit first. */
export function readBlob(repository: Repository, descriptor: Descriptor): Promise<Buffer> {
  return readVerified(repository.openBlob(descriptor), descriptor, nameBlob(repository, descriptor.digest));
}

export interface Blob {
  descriptor: Descriptor;
  bytes: Uint8Array;
}

export function toBlob(mediaType: string, bytes: Uint8Array, annotations?: Record<string, string>): Blob {
  const descriptor = {
    mediaType,
    digest: digestOf(bytes),
    size: bytes.length,
    ...(annotations && { annotations }),
  };
  return { descriptor, bytes };
}

/** Uploads the blobs that the repository lacks, and counts their bytes. */
export async function putMissingBlobs(repository: Repository, blobs: Blob[]): Promise<number> {
  const sizes = await Promise.all(
    blobs.map(async ({ descriptor, bytes }) => {
      if (await repository.hasBlob(descriptor.digest)) return 0;
      await repository.putBlob(descriptor, bytes);
      return bytes.length;
    }),
  );
  return sizes.reduce((sum, size) => sum + size, 0);
}
