import { fileURLToPath } from "node:url";
import { readWholeFile } from "../../src/base/disk.ts";
import { NO_SNIFFING, rejectOtherMethods, type Route, sendText } from "../../src/net/server.ts";
import type { EventStream } from "./event-stream.ts";

const FILES = [
  ["/", "index.html", "text/html"],
  ["/main.js", "main.js", "text/javascript"],
  ["/style.css", "style.css", "text/css"],
] as const;

// Any port is allowed, so that the page works through an SSH tunnel.
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

const HEADERS = new Map([
  [
    "content-security-policy",
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  ],
  ...Object.entries(NO_SNIFFING),
  ["cross-origin-resource-policy", "same-origin"],
  ["cache-control", "no-store"],
]);

export async function pageRoute(events: EventStream): Promise<Route> {
  const files = new Map<string, { type: string; data: Buffer }>();
  // The build puts this module in dist/chunks, and the page in dist/ui.
  for (const [path, name, type] of FILES)
    files.set(path, {
      type,
      data: await readWholeFile(fileURLToPath(new URL(`../ui/${name}`, import.meta.url))),
    });

  return (request, response, path) => {
    response.setHeaders(HEADERS);
    const file = files.get(path);
    // Prevents DNS rebinding: another site could point its own name at 127.0.0.1 and then read the responses.
    if (!LOOPBACK_HOST.test(request.headers.host ?? ""))
      sendText(response, 403, "open this page as 127.0.0.1 or localhost");
    else if (rejectOtherMethods(request, response, file ? ["GET", "HEAD"] : ["GET"]))
      return Promise.resolve(true);
    else if (path === "/events") events.subscribe(response);
    else if (file) response.writeHead(200, { "content-type": `${file.type}; charset=utf-8` }).end(file.data);
    return Promise.resolve(response.headersSent);
  };
}
