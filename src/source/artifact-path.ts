import { hexOf } from "../digest.ts";

/** What an artifact's path says. The UID is what makes it impossible to guess. */
export interface ArtifactAddress {
  namespace: string;
  name: string;
  uid: string;
  digest: string;
}

export function toArtifactPath({ namespace, name, uid, digest }: ArtifactAddress): string {
  return `bundle/${namespace}/${name}/${uid}/${hexOf(digest)}.tar.gz`;
}

export function parseArtifactPath(path: string): ArtifactAddress | undefined {
  const [, namespace, name, uid, hex] =
    /^bundle\/([^/]+)\/([^/]+)\/([^/]+)\/([0-9a-f]{64})\.tar\.gz$/.exec(path) ?? [];
  return namespace && name && uid && hex ? { namespace, name, uid, digest: `sha256:${hex}` } : undefined;
}
