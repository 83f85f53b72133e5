import type { IncomingMessage, ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import parseRange from "range-parser";
import { NO_SNIFFING, rejectOtherMethods, type Route } from "../net/server.ts";
import { type ArtifactAddress, parseArtifactPath } from "./artifact-path.ts";
import type { StoredFile } from "./store.ts";

const CHUNK_BYTES = 512 * 1024;

/**
 * Serves the artifacts that `open` finds. There is no directory listing, and no part of a URL is used as a file name.
 */
export function artifactRoute(open: (address: ArtifactAddress) => Promise<StoredFile | undefined>): Route {
  return async (request, response, path) => {
    const address = parseArtifactPath(path.slice(1));
    if (!address) return false;
    if (rejectOtherMethods(request, response, ["GET", "HEAD"])) return true;
    const file = await open(address);
    if (!file) return false;
    try {
      await sendFile(request, response, file, `"${address.digest}"`);
    } finally {
      await file.handle?.close();
    }
    return true;
  };
}

async function sendFile(
  request: IncomingMessage,
  response: ServerResponse,
  file: StoredFile,
  etag: string,
): Promise<void> {
  const {
    "if-none-match": known = "",
    "if-range": ifRange = etag,
    range: rangeHeader = "",
  } = request.headers;
  const { size } = file;
  if (known === "*" || known.includes(etag)) return void response.writeHead(304, { etag }).end();

  const ranges =
    ifRange === etag && rangeHeader.startsWith("bytes=")
      ? parseRange(size, rangeHeader, { combine: true })
      : undefined;
  if (ranges === -1) return void response.writeHead(416, { "content-range": `bytes */${size}` }).end();
  // HTTP allows a server to answer a request for several ranges with the whole file.
  const part = typeof ranges === "object" && ranges.length === 1 ? ranges[0] : undefined;
  const { start, end } = part ?? { start: 0, end: size - 1 };
  response.writeHead(part ? 206 : 200, {
    ...NO_SNIFFING,
    etag,
    "accept-ranges": "bytes",
    "content-type": "application/gzip",
    "content-length": end - start + 1,
    ...(part && { "content-range": `bytes ${start}-${end}/${size}` }),
  });
  if (request.method === "HEAD") response.end();
  else if (file.handle)
    await pipeline(
      file.handle.createReadStream({ start, end, autoClose: false, highWaterMark: CHUNK_BYTES }),
      response,
    );
  else response.end(file.bytes.subarray(start, end + 1));
}
