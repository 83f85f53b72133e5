import type { IncomingMessage, ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import parseRange from "range-parser";
import { refuseMethod, type Route } from "../http-server.ts";
import { type ArtifactAddress, parseArtifactPath } from "./artifact-path.ts";
import type { StoredFile } from "./store.ts";

/** Serves the artifacts that `open` finds. It lists nothing, and no part of a URL is used as a file name. */
export function artifactRoute(open: (address: ArtifactAddress) => Promise<StoredFile | undefined>): Route {
  return async (request, response, path) => {
    const address = parseArtifactPath(path.slice(1));
    if (!address) return false;
    if (refuseMethod(request, response, ["GET", "HEAD"])) return true;
    const file = await open(address);
    if (!file) return false;
    try {
      await sendFile(request, response, file, `"${address.digest}"`);
    } finally {
      await file.handle.close();
    }
    return true;
  };
}

async function sendFile(
  request: IncomingMessage,
  response: ServerResponse,
  { handle, size }: StoredFile,
  etag: string,
): Promise<void> {
  const {
    "if-none-match": known = "",
    "if-range": ifRange = etag,
    range: rangeHeader = "",
  } = request.headers;
  response.setHeader("etag", etag).setHeader("accept-ranges", "bytes");
  if (known === "*" || known.includes(etag)) return void response.writeHead(304).end();

  const ranges =
    ifRange === etag && rangeHeader.startsWith("bytes=")
      ? parseRange(size, rangeHeader, { combine: true })
      : undefined;
  if (ranges === -1) return void response.writeHead(416, { "content-range": `bytes */${size}` }).end();
  // HTTP lets a server answer a request for several ranges with the whole.
  const part = typeof ranges === "object" && ranges.length === 1 ? ranges[0] : undefined;
  const { start, end } = part ?? { start: 0, end: size - 1 };
  response.writeHead(part ? 206 : 200, {
    "content-type": "application/gzip",
    "content-length": end - start + 1,
    ...(part && { "content-range": `bytes ${start}-${end}/${size}` }),
  });
  if (request.method === "HEAD") response.end();
  else await pipeline(handle.createReadStream({ start, end, autoClose: false }), response);
}
