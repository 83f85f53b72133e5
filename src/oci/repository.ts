import type { Descriptor } from "../../schemas/external/oci.ts";
import { digestOf, readVerified } from "../base/digest.ts";
import { Failure } from "../base/failure.ts";
import type { BlobContent } from "../net/transport.ts";
import { isDigest, type Location } from "./reference.ts";

/** A manifest or an index, with the exact bytes that its digest covers. */
export interface RawManifest {
  mediaType: string;
  digest: string;
  bytes: Uint8Array;
}

export interface ManifestReceipt {
  /** True if the registry has added the manifest to the referrers of its subject. */
  isIndexed: boolean;
}

/** One repository of a registry, or an OCI layout. A `version` is a tag or a digest. */
export interface Repository {
  /** The name to use in messages. */
  readonly name: string;
  readonly location: Location;
  /** Returns the digest of a version without downloading the manifest, or undefined if the version does not exist. */
  resolve(version: string): Promise<string | undefined>;
  /** Downloads a manifest. A manifest that is requested by digest is verified against that digest. */
  getManifest(version: string): Promise<RawManifest | undefined>;
  /** Pushes a manifest. Set `isChild` for a manifest that an index will reference. */
  putManifest(
    version: string,
    manifest: RawManifest,
    options?: { isChild: boolean },
  ): Promise<ManifestReceipt>;
  /** Returns undefined if the repository has no referrers API. */
  listReferrers(digest: string): Promise<Descriptor[] | undefined>;
  /** Returns undefined if the repository does not exist. */
  listTags(): Promise<string[] | undefined>;
  hasBlob(digest: string): Promise<boolean>;
  /** Streams a blob without verifying it. Use `readBlob` or `verifying` to check the digest. */
  openBlob(descriptor: Descriptor): AsyncIterable<Uint8Array>;
  /** Starts an upload early for a blob that will follow soon, which saves a round trip. This call never fails. */
  expectBlob?(): void;
  /** Uploads a blob. If `alsoAt` is in the same registry, the blob is mounted from there instead. */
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

/** Downloads and verifies a blob. The caller must first check `descriptor.size` against a limit. */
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

/** Uploads the blobs that the repository does not have, and returns the number of uploaded bytes. */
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
