import { request } from "undici";
import type { Artifact, Bundle } from "../../schemas/bundle.ts";
import type { Limits } from "../../schemas/limits.ts";
import { readVerified } from "../digest.ts";
import { Failure } from "../failure.ts";
import { objectsAt, tryParseJson } from "../json.ts";
import { checkLimit, readAtMost } from "../limit.ts";
import { describeNetworkError } from "../network.ts";

const MAX_INDEX_BYTES = 64 * 1024 * 1024;

async function* get(url: string, signal: AbortSignal | undefined): AsyncGenerator<Uint8Array> {
  try {
    const { statusCode, body } = await request(url, { signal, headersTimeout: 90_000, bodyTimeout: 60_000 });
    if (statusCode !== 200) {
      await body.dump();
      throw new Error(`it answered ${statusCode}`);
    }
    yield* body as AsyncIterable<Uint8Array>;
  } catch (error) {
    throw new Failure("ArtifactUnavailable", `cannot download ${url}: ${describeNetworkError(error)}`, {
      cause: error,
    });
  }
}

/** The Bundles that a `bundle serve` lists. */
export async function readIndex(url: string, signal?: AbortSignal): Promise<Bundle[]> {
  return objectsAt(
    tryParseJson((await readAtMost(get(url, signal), MAX_INDEX_BYTES)) ?? ""),
    "items",
  ) as unknown as Bundle[];
}

export function downloadArtifact(
  artifact: Artifact,
  limits: Limits,
  signal?: AbortSignal,
): Promise<Uint8Array> {
  checkLimit(limits, "download", artifact.size, artifact.url);
  return readVerified(get(artifact.url, signal), artifact, artifact.url);
}
