import type * as z from "zod";
import { type Descriptor, ImageIndex, ImageManifest, MEDIA_TYPES } from "../../schemas/external/oci.ts";
import { digestOf } from "../base/digest.ts";
import { describeIssues, Failure } from "../base/failure.ts";
import { tryParseJson } from "../base/json.ts";
import type { RawManifest } from "./repository.ts";

const INDEX_TYPES: string[] = [MEDIA_TYPES.ociIndex, MEDIA_TYPES.dockerIndex];
export const MANIFEST_TYPES: string[] = [MEDIA_TYPES.ociManifest, MEDIA_TYPES.dockerManifest, ...INDEX_TYPES];

export function isIndex(manifest: { mediaType: string }): boolean {
  return INDEX_TYPES.includes(manifest.mediaType);
}

export function toRawManifest(body: (ImageManifest | ImageIndex) & { mediaType: string }): RawManifest {
  const bytes = Buffer.from(JSON.stringify(body));
  return { mediaType: body.mediaType, digest: digestOf(bytes), bytes };
}

/** Takes the media type only from the bytes, because a digest or a signature does not cover the Content-Type header. */
export function readRawManifest(bytes: Uint8Array): RawManifest {
  const body = tryParseJson(bytes) as { mediaType?: unknown; manifests?: unknown } | null | undefined;
  const implied = body?.manifests === undefined ? MEDIA_TYPES.ociManifest : MEDIA_TYPES.ociIndex;
  const mediaType = typeof body?.mediaType === "string" && body.mediaType ? body.mediaType : implied;
  return { mediaType, digest: digestOf(bytes), bytes };
}

export function describeManifest({ mediaType, digest, bytes }: RawManifest): Descriptor {
  return { mediaType, digest, size: bytes.length };
}

export function parseImageManifest(raw: RawManifest): ImageManifest {
  return parseAs(ImageManifest, raw);
}

export function parseIndex(raw: RawManifest): ImageIndex {
  return parseAs(ImageIndex, raw);
}

function parseAs<T>(schema: z.ZodType<T>, raw: RawManifest): T {
  const body = tryParseJson(raw.bytes);
  const parsed = schema.safeParse(body);
  if (parsed.success) return parsed.data;
  const finding = body === undefined ? "it is not JSON" : describeIssues(parsed.error);
  throw new Failure(
    "UnknownFormat",
    `manifest ${raw.digest} is not a valid OCI manifest (${finding}); push it again with a current tool`,
    { permanent: true },
  );
}
