import { request } from "undici";
import { Failure } from "../base/failure.ts";
import { describeNetworkError } from "./errors.ts";

/**
 * Streams the body of a GET. The timeout for the headers is long, because the artifact server may first have to fetch
 * the artifact again.
 */
export async function* streamDownload(
  url: string,
  signal: AbortSignal | undefined,
): AsyncGenerator<Uint8Array> {
  try {
    const { statusCode, body } = await request(url, { signal, headersTimeout: 90_000, bodyTimeout: 60_000 });
    if (statusCode !== 200) {
      await body.dump();
      throw new Error(`the server answered ${statusCode}`);
    }
    yield* body as AsyncIterable<Uint8Array>;
  } catch (error) {
    signal?.throwIfAborted();
    throw new Failure("ArtifactUnavailable", `cannot download ${url}: ${describeNetworkError(error)}`, {
      cause: error,
    });
  }
}
