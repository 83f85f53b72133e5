import { LRUCache } from "lru-cache";
import * as z from "zod";
import { Artifact, type Bundle } from "../../schemas/api/bundle.ts";
import type { Limits } from "../../schemas/limits.ts";
import { SingleFlight } from "../../src/base/concurrency.ts";
import { readVerified } from "../../src/base/digest.ts";
import { Failure } from "../../src/base/failure.ts";
import { tryParseJson } from "../../src/base/json.ts";
import { checkLimit, readAtMost } from "../../src/base/limits.ts";
import { streamDownload } from "../../src/net/download.ts";
import { rejectOtherMethods, type Route, sendJson } from "../../src/net/server.ts";
import { parseRevisionPath, toArtifactPath, toRevisionPath } from "../../src/source/artifact-path.ts";
import type { ArtifactReader } from "../../src/source/artifact-reader.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import type { ArtifactIndexDeps } from "./artifact-index.ts";

const RevisionResponse = z.union([z.object({ artifact: Artifact }), z.object({ refusal: z.string() })]);
const MAX_ANSWER_BYTES = 1024 * 1024;

/**
 * Resolves pinned revisions for applier processes. It fetches only revisions that a deployment names, and the caller
 * must know the Bundle's UID.
 */
export function revisionRoute(
  artifacts: ArtifactReader,
  bundles: Cache<Bundle>,
  referencedRevisions: ArtifactIndexDeps["referencedRevisions"],
): Route {
  return async (request, response, path) => {
    const address = parseRevisionPath(path.slice(1));
    const bundle = address && bundles.get(keyOf(address));
    if (!address || bundle?.metadata.uid !== address.uid) return false;
    if (rejectOtherMethods(request, response, ["GET"])) return true;
    const { revision } = address;
    if (!bundle.status?.artifact || !referencedRevisions(keyOf(address)).has(revision))
      return sendJson(response, 200, {
        refusal: `the source process does not know of revision ${revision} yet`,
      });
    try {
      return sendJson(response, 200, {
        artifact: await artifacts.resolve(bundle, revision, () => undefined),
      });
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      return sendJson(response, 200, { refusal: error.message });
    }
  };
}

/** Reads artifacts from a source process. Its address comes from the operator, never from a resource. */
export function remoteArtifactReader(baseUrl: string, limits: Limits, signal: AbortSignal): ArtifactReader {
  const get = (path: string): AsyncIterable<Uint8Array> =>
    streamDownload(`${baseUrl.replace(/\/+$/, "")}/${path}`, signal);
  const requests = new SingleFlight<Artifact>();
  // The previous response is reused while the source process is down, so that drift repair continues. A refusal removes
  // it.
  const known = new LRUCache<string, Artifact>({ max: 10_000 });
  const request = async (path: string, key: string): Promise<Artifact> => {
    let answer: Buffer | undefined;
    try {
      answer = await readAtMost(get(path), MAX_ANSWER_BYTES);
    } catch (error) {
      const previous = known.get(key);
      if (previous) return previous;
      throw error;
    }
    const { data } = RevisionResponse.safeParse(tryParseJson(answer ?? ""));
    if (data && "artifact" in data) return data.artifact;
    known.delete(key);
    throw new Failure(
      "ArtifactUnavailable",
      data?.refusal ?? `${baseUrl} is not a kubebundle source process; check --artifact-url`,
    );
  };
  return {
    async resolve({ metadata, status }, revision) {
      const path = toRevisionPath({ ...metadata, revision });
      const key = `${path} ${metadata.generation ?? ""}`;
      const artifact =
        status?.artifact?.revision === revision
          ? status.artifact
          : await requests.run(key, () => request(path, key));
      known.set(key, artifact);
      return artifact;
    },
    async read({ metadata }, artifact) {
      const subject = `revision ${artifact.revision}`;
      checkLimit(limits, "unpacked", artifact.size, subject);
      return readVerified(get(toArtifactPath({ ...metadata, digest: artifact.digest })), artifact, subject);
    },
  };
}
