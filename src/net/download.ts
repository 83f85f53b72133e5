import { request } from "undici";
import { Failure } from "../base/failure.ts";
import { describeNetworkError } from "./errors.ts";

/** A plain GET, as a stream. The first byte may take long, since the server may have to refill its store. */
export async function* getDirectly(url: string, signal: AbortSignal | undefined): AsyncGenerator<Uint8Array> {
  try {
    const { statusCode, body } = await request(url, { signal, headersTimeout: 90_000, bodyTimeout: 60_000 });
    if (statusCode !== 200) {
      await body.dump();
      throw new Error(`it answered ${statusCode}`);
    }
    yield* body as AsyncIterable<Uint8Array>;
  } catch (error) {
    signal?.throwIfAborted();
    throw new Failure("ArtifactUnavailable", `cannot download ${url}: ${describeNetworkError(error)}`, {
      cause: error,
    });
  }
}
