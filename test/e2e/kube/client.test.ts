import { setMaxListeners } from "node:events";
import { expect, inject, it, onTestFinished, vi } from "vitest";
import { KubeApi } from "../../../src/kube/client.ts";
import { parseUntrustedKubeconfig } from "../../../src/kube/config/kubeconfig.ts";
import { Discovery } from "../../../src/kube/discovery.ts";
import { SECRET } from "../../../src/kube/resource-types.ts";
import { Connection } from "../../../src/kube/transport/connection.ts";
import { listAndWatch } from "../../../src/kube/watch.ts";
import { relay } from "../../bed/relay.ts";
import { until } from "../../bed/until.ts";
import { useBed } from "../../support/files.ts";
import { namespace, secret } from "../../support/objects.ts";
import { mockServer } from "../../support/servers.ts";
import { uniqueName } from "../../support/tenant.ts";

const bed = useBed();

function connectTo(server, kubeconfig) {
  const access = kubeconfig
    ? parseUntrustedKubeconfig(kubeconfig, "test")
    : { credentials: async () => ({ headers: {} }) };
  const connection = new Connection({ ...access, server: new URL(server) });
  const end = new AbortController();
  setMaxListeners(0, end.signal);
  onTestFinished(() => (end.abort(), connection.close()));
  return new KubeApi(connection, { signal: end.signal });
}

/** The names that a watch believes to exist. */
function watchNames(api, selection, timing) {
  const seen = { names: undefined, errors: [] };
  const handler = {
    onList: (objects) => (seen.names = new Set(objects.map(({ metadata }) => metadata.name))),
    onChange: ({ metadata }, deleted) => seen.names[deleted ? "delete" : "add"](metadata.name),
    onError: (error) => seen.errors.push(error.message),
  };
  void listAndWatch(api, { type: SECRET, ...selection }, handler, timing);
  return seen;
}

async function behindRelay() {
  const cluster = await bed.connect(inject("servers").workload);
  const link = await relay(bed, cluster.api.server.host);
  const { name } = (await cluster.apply(namespace(uniqueName("watch")))).metadata;
  const add = (secretName) => cluster.apply(secret(secretName, { a: "b" }, { namespace: name }));
  return { cluster, link, name, add, api: connectTo(`https://${link.host}`, cluster.kubeconfig) };
}

it("multiplexes on one socket, and opens another when watches fill it", async () => {
  const { link, api, name } = await behindRelay();
  const watches = Array.from({ length: 10 }, () => watchNames(api, { namespace: name }));
  await Promise.all(
    Array.from({ length: 30 }, (_, index) =>
      api.create(SECRET, secret(`s${index}`, {}, { namespace: name })),
    ),
  );
  await until("every watch", () => watches.every(({ names }) => names?.size === 30));
  expect(link.opened).toBe(1);

  watches.push(
    ...Array.from({ length: 110 }, () => watchNames(api, { namespace: name, metadataOnly: true })),
  );
  await until("every list", () => watches.every(({ names }) => names));
  await api.create(SECRET, secret("last", {}, { namespace: name }));
  await until("every watch", () => watches.every(({ names }) => names.has("last")));
  expect(link.opened).toBe(2);
});

it("notices a connection that has gone silent, and misses nothing", async () => {
  const { link, api, name, add } = await behindRelay();
  const seen = watchNames(api, { namespace: name }, { quietMs: 300, openMs: 1000 });
  await until("the list", () => seen.names);
  link.goSilent();
  await add("unheard");
  await until("the missed event", () => seen.names.has("unheard"));
  await until("the dead socket to close", () => link.open() === 1);
});

it("goes on after being opened again on a quiet resource", async () => {
  const { api, name, add, link } = await behindRelay();
  const opened = vi.spyOn(api, "open");
  const seen = watchNames(api, { namespace: name }, { quietMs: 100, openMs: 10_000 });
  await until("several watches", () => opened.mock.calls.length > 5);
  await add("late");
  await until("the event", () => seen.names.has("late"));
  expect([seen.errors, link.opened]).toEqual([[], 1]);
});

it("lists again after a 410 and a failed list, and so sees a missed deletion, over HTTP/1.1", async () => {
  const lists = [["a", "b"], undefined, ["a"]];
  let watches = 0;
  const host = await mockServer(bed, (request, response) => {
    if (request.url.includes("watch=true")) {
      if (watches++ === 0)
        response.end(`${JSON.stringify({ type: "ERROR", object: { kind: "Status", code: 410 } })}\n`);
      else response.flushHeaders();
    } else if (request.url.includes("limit=")) {
      const names = lists.shift();
      response.writeHead(names ? 200 : 500).end(
        JSON.stringify({
          metadata: { resourceVersion: "1" },
          items: names?.map((name) => ({ metadata: { name } })),
        }),
      );
    } else {
      response.end("{}");
    }
  });
  const api = connectTo(`http://${host}`);
  const seen = watchNames(api, {});
  await until("the second watch", () => watches === 2);
  expect([[...seen.names], seen.errors]).toEqual([["a"], [expect.stringContaining("500")]]);
  expect(await api.send({ path: "/beside-the-watch" })).toEqual({});
});

it("asks again when an answer is cut off", async () => {
  const bodies = [
    '{"kind":"Sta',
    JSON.stringify({ kind: "Status", details: { kind: "secrets", name: "b" } }),
  ];
  const host = await mockServer(bed, (_request, response) =>
    response.writeHead(404, { "content-type": "application/json" }).end(bodies.shift()),
  );
  expect(await connectTo(`http://${host}`).get(SECRET, { namespace: "a", name: "b" })).toBeUndefined();
});

it("gives up a silent connection by ping, even under a watch that would wait for ever", async () => {
  const { link, api, name, add } = await behindRelay();
  const seen = watchNames(api, { namespace: name }, { quietMs: 3_600_000, openMs: 3_600_000 });
  await until("the list", () => seen.names);
  link.goSilent();
  await add("unheard");
  const asked = api.get(SECRET, { namespace: name, name: "unheard" });
  await until("the missed event", () => seen.names.has("unheard"));
  expect(await asked).toBeDefined();
});

it("never takes a proxy's 404 or a 503 for absence", async () => {
  const host = await mockServer(bed, (request, response) =>
    response.writeHead(request.url.includes("metrics") ? 503 : 404).end("<html>"),
  );
  const api = connectTo(`http://${host}`);
  await expect(api.get(SECRET, { namespace: "a", name: "b" })).rejects.toThrow(/answered 404/);
  await expect(new Discovery(api, new Map()).find("apps/v1", "DaemonSet")).rejects.toThrow(/answered 404/);
  await expect(new Discovery(api, new Map()).find("metrics.k8s.io/v1beta1", "PodMetrics")).rejects.toThrow(
    /answered 503/,
  );
});
