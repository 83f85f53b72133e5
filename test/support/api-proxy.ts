import { readFileSync } from "node:fs";
import { request as httpsRequest } from "node:https";
import { mockServer } from "./servers.ts";

/**
 * Plain HTTP in front of a real API server, for faults that it cannot be made to have. `before` may answer a
 * request itself, and `after` may drop the answer; each then gives true.
 */
export async function apiProxy(bed, cluster) {
  const config = JSON.parse(readFileSync(cluster.kubeconfigPath, "utf8"));
  const { server, "certificate-authority-data": authority } = config.clusters[0].cluster;
  const proxy = { before: () => false, after: () => false };
  const host = await mockServer(bed, (request, response) => {
    if (proxy.before(request, response)) return;
    const { method, headers } = request;
    const options = { method, headers, ca: Buffer.from(authority, "base64") };
    const upstream = httpsRequest(server + request.url, options, async (answer) => {
      if (await proxy.after(request)) return response.destroy();
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.on("error", () => response.destroy()).pipe(response);
    });
    response.on("close", () => upstream.destroy());
    request.pipe(upstream.on("error", () => response.destroy()));
  });
  config.clusters[0].cluster = { server: `http://${host}` };
  return Object.assign(proxy, { kubeconfig: JSON.stringify(config) });
}
