import { hexOf } from "../base/digest.ts";

/** The parts of an artifact's URL path. The Bundle's UID makes the path impossible to guess. */
export interface ArtifactAddress {
  namespace: string;
  name: string;
  uid: string;
  digest: string;
}

export function toArtifactPath({ namespace, name, uid, digest }: ArtifactAddress): string {
  return `bundle/${namespace}/${name}/${uid}/${hexOf(digest)}.tar.gz`;
}

/** The parts of the URL path that looks up the artifact for one of a Bundle's revisions. */
export type RevisionAddress = Omit<ArtifactAddress, "digest"> & { revision: string };

export function toRevisionPath({ namespace, name, uid, revision }: RevisionAddress): string {
  return `revision/${namespace}/${name}/${uid}/${Buffer.from(revision).toString("base64url")}`;
}

export function parseRevisionPath(path: string): RevisionAddress | undefined {
  const [, namespace, name, uid, code] = /^revision\/([^/]+)\/([^/]+)\/([^/]+)\/([\w-]+)$/.exec(path) ?? [];
  return namespace && name && uid && code
    ? { namespace, name, uid, revision: Buffer.from(code, "base64url").toString() }
    : undefined;
}

export function parseArtifactPath(path: string): ArtifactAddress | undefined {
  const [, namespace, name, uid, hex] =
    /^bundle\/([^/]+)\/([^/]+)\/([^/]+)\/([0-9a-f]{64})\.tar\.gz$/.exec(path) ?? [];
  return namespace && name && uid && hex ? { namespace, name, uid, digest: `sha256:${hex}` } : undefined;
}
