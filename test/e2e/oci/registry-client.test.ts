import { chmodSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { beforeAll, describe, expect, inject, it } from "vitest";
import { pull, push } from "../../../src/index.ts";
import { copy } from "../../../src/operations/copy.ts";
import { listReleases } from "../../../src/operations/inspect.ts";
import { readFiles, useBed } from "../../support/files.ts";
import { configMap } from "../../support/objects.ts";
import {
  forward,
  inFrontOf,
  LOGIN,
  startPrivateRegistry,
  startProxy,
} from "../../support/private-registry.ts";
import { mockServer } from "../../support/servers.ts";
import { uniqueName } from "../../support/tenant.ts";

const bed = useBed();
const source = bed.files({ "a.yaml": [configMap("a")] });
const real = () => inject("servers").registry;
const failure = (pattern) => ({ code: 1, stderr: expect.stringMatching(pattern) });
const dockerConfig = (config) => ({ DOCKER_CONFIG: bed.files({ "config.json": JSON.stringify(config) }) });

/** A credential helper that keeps one login in a file. */
function helper(stored) {
  const script = `#!/bin/sh\nf="$0.json"\ncase $1 in\nstore) cat > "$f";;\n*) cat >/dev/null; [ -f "$f" ] || { echo "credentials not found in native keychain"; exit 1; }\n  if [ $1 = get ]; then cat "$f"; else rm "$f"; fi;;\nesac`;
  const folder = bed.files({
    "docker-credential-test": script,
    ...(stored && { "docker-credential-test.json": JSON.stringify(stored) }),
  });
  chmodSync(join(folder, "docker-credential-test"), 0o755);
  return { PATH: `${folder}:${process.env.PATH}` };
}

describe("the real registry behind TLS and a password", () => {
  let registry, args;
  beforeAll(async () => {
    registry = await startPrivateRegistry(bed);
    args = ["push", source, `${registry.host}/addon:v1`, "--ca-file", registry.ca];
  });
  const login = (env, password = LOGIN.password) =>
    bed.bundle(["login", registry.host, "-u", LOGIN.username, "--password-stdin", "--ca-file", registry.ca], {
      env,
      input: `${password}\n`,
    });

  it("names an untrusted certificate, missing credentials and a missing helper", async () => {
    expect(await bed.bundle(args.slice(0, 3))).toMatchObject(
      failure(/not signed by a trusted authority; provide its CA with --ca-file/),
    );
    expect(await bed.bundle(args)).toMatchObject(failure(/401 UNAUTHORIZED.*bundle login/));
    expect(await bed.bundle(args, { env: dockerConfig({ credsStore: "absent" }) })).toMatchObject(
      failure(/docker-credential-absent is not on PATH/),
    );
  });

  it("takes credentials from stdin, the environment and Docker's config", async () => {
    const auth = Buffer.from(`${LOGIN.username}:${LOGIN.password}`).toString("base64");
    const variables = { KUBEBUNDLE_USERNAME: LOGIN.username, KUBEBUNDLE_PASSWORD: LOGIN.password };
    await bed.json([...args, "-u", LOGIN.username, "--password-stdin"], { input: LOGIN.password });
    for (const env of [
      variables,
      dockerConfig({ auths: { [`https://${registry.host}/v2/`]: { auth } } }),
      dockerConfig({
        auths: { [registry.host]: { auth: btoa("wrong:wrong") }, [`${registry.host}/addon`]: LOGIN },
      }),
      { DOCKER_AUTH_CONFIG: JSON.stringify({ auths: { [registry.host]: { auth } } }) },
      {
        ...dockerConfig({ credsStore: "absent", credHelpers: { [registry.host]: "test" } }),
        ...helper({ Username: LOGIN.username, Secret: LOGIN.password }),
      },
    ]) {
      expect((await bed.json(args, { env })).changed).toBe(false);
    }
    expect(
      await bed.bundle(args, { env: { ...variables, KUBEBUNDLE_REGISTRY: "other.example" } }),
    ).toMatchObject(failure(/401/));
  });

  it("never sends the environment's password to another registry than the one that it is for", async () => {
    const env = { KUBEBUNDLE_PASSWORD: LOGIN.password, KUBEBUNDLE_REGISTRY: "https://other.example" };
    expect(await bed.bundle([...args, "-u", LOGIN.username], { env })).toMatchObject(failure(/401/));
    expect(
      (await bed.bundle(["login", registry.host, "-u", LOGIN.username, "--ca-file", registry.ca], { env }))
        .code,
    ).toBe(2);
  });

  it.each([
    ["the file", () => dockerConfig({ psFormat: "kept" })],
    ["a store", () => ({ ...dockerConfig({ psFormat: "kept", credsStore: "test" }), ...helper() })],
  ])("logs in and out with %s", async (place, makeEnv) => {
    const env = makeEnv();
    const path = join(env.DOCKER_CONFIG, "config.json");
    expect(await login(env, "wrong")).toMatchObject(failure(/cannot log in .* 401/));
    expect((await login(env)).code).toBe(0);
    const { psFormat, auths } = JSON.parse(readFileSync(path, "utf8"));
    expect([psFormat, "auth" in auths[registry.host], statSync(path).mode & 0o777]).toEqual([
      "kept",
      place === "the file",
      0o600,
    ]);
    await bed.json(args, { env });
    expect((await bed.json(["logout", registry.host], { env })).removed).toBe(true);
    expect(await bed.bundle(args, { env })).toMatchObject(failure(/401/));
  });

  it("presents a client certificate", async () => {
    const { host, ca, cert, key } = await startPrivateRegistry(bed, { mutual: true });
    const tls = Object.fromEntries(
      Object.entries({ ca, cert, key }).map(([name, path]) => [name, readFileSync(path, "utf8")]),
    );
    await expect(
      push(source, `${host}/addon:v1`, { credentials: LOGIN, tls: { ca: tls.ca } }),
    ).rejects.toThrow(/cannot reach the registry/);
    expect((await push(source, `${host}/addon:v1`, { credentials: LOGIN, tls })).changed).toBe(true);
  });
});

describe("a mock token service", () => {
  /** Tokens are the scopes that they allow. The first `expiring` of them are refused, as if they had run out. */
  async function withTokens({ accepts, expiring = 0 }) {
    const asked = [];
    const realm = await mockServer(bed, async (request, response) => {
      const form =
        request.method === "POST"
          ? new URLSearchParams(await text(request))
          : new URL(request.url, "http://realm").searchParams;
      asked.push(form.getAll("scope").join(" "));
      if (form.get("service") !== "a,b" || !accepts(request, form)) return response.writeHead(401).end();
      response.end(
        JSON.stringify({ access_token: btoa(asked.length > expiring ? asked.at(-1) : "expired") }),
      );
    });
    const front = await inFrontOf(bed, real(), ({ method, url, headers }, response) => {
      const scope = `repository:${url.split("/")[2]}:${method === "GET" || method === "HEAD" ? "pull" : "pull,push"}`;
      if (atob(headers.authorization?.replace("Bearer ", "") ?? "").includes(scope)) return false;
      return response
        .writeHead(401, {
          "www-authenticate": `Negotiate, Bearer realm="http://${realm}/token",service="a,b",scope="${scope}"`,
        })
        .end();
    });
    return { ...front, asked, name: uniqueName("addon") };
  }

  it("is asked once per scope with the original password, and again when a token runs out", async () => {
    const { host, asked, name } = await withTokens({
      accepts: ({ headers }) => headers.authorization === `Basic ${btoa("user:secret")}`,
    });
    const credentials = { username: "user", password: "secret" };
    await push(source, `${host}/${name}:v1`, { credentials });
    await pull(`${host}/${name}:v1`, bed.folder(), { credentials });
    expect(asked).toEqual([`repository:${name}:pull,push`, `repository:${name}:pull`]);
    await expect(pull(`${host}/${name}:v1`, bed.folder())).rejects.toThrow(/cannot log in to .* 401/);

    const expiring = await withTokens({ accepts: () => true, expiring: 1 });
    expect((await push(source, `${expiring.host}/${name}:v2`)).changed).toBe(true);
  });

  it("exchanges an identity token from a helper", async () => {
    const { host, name } = await withTokens({
      accepts: (_request, form) =>
        form.get("grant_type") === "refresh_token" && form.get("refresh_token") === "refresh",
    });
    const env = {
      ...dockerConfig({ credsStore: "test" }),
      ...helper({ Username: "<token>", Secret: "refresh" }),
    };
    expect((await bed.json(["push", source, `${host}/${name}:v1`], { env })).changed).toBe(true);
  });
});

describe("a mock in front of the real registry", () => {
  async function pushed() {
    const name = uniqueName("addon");
    await push(source, `${real()}/${name}:v1`);
    return name;
  }
  async function expectPull(ref, options) {
    const folder = bed.folder();
    await pull(ref, folder, options);
    expect(readFiles(folder)).toEqual(readFiles(source));
  }

  it("redirects blobs to another origin, which gets no credentials", async () => {
    const storage = await inFrontOf(
      bed,
      real(),
      ({ headers }, response) => headers.authorization && response.writeHead(400).end(),
    );
    const { host } = await inFrontOf(bed, real(), ({ url, headers }, response) => {
      if (!headers.authorization)
        return response.writeHead(401, { "www-authenticate": 'Basic realm="x"' }).end();
      return (
        url.includes("/blobs/") && response.writeHead(307, { location: `http://${storage.host}${url}` }).end()
      );
    });
    await expectPull(`${host}/${await pushed()}:v1`, { credentials: LOGIN });
    expect(storage.seen).toHaveLength(1);
  });

  it.each([
    ["push", push],
    [
      "copy",
      async (files, to) =>
        copy((await push(files, `${real()}/${uniqueName("origin")}:1.2.3`)).reference, to, {}),
    ],
  ])("gets the same version from another pipeline during a %s, which is kept", async (_name, release) => {
    const name = uniqueName("addon");
    const other = bed.files({ "b.yaml": [configMap("b")] });
    let rival;
    const { host } = await inFrontOf(bed, real(), async ({ method }) => {
      if (method === "POST") await (rival ??= push(source, `${real()}/${name}:1.2.3`));
    });
    await expect(release(other, `${host}/${name}:1.2.3`)).rejects.toThrow("already holds other content");
    await expectPull(`${real()}/${name}:1.2.3`);
  });

  it("sends neither a digest nor a length", async () => {
    const bare = (headers) =>
      Object.fromEntries(Object.entries(headers).filter(([name]) => !/digest|length|etag/.test(name)));
    const host = await mockServer(bed, (request, response) =>
      forward(`http://${real()}${request.url}`, request, response, bare),
    );
    const name = await pushed();
    await expectPull(`${host}/${name}:v1`);
    expect((await push(source, `${host}/${name}:v1`)).changed).toBe(false);
  });

  it("is busy or drops the connection for a while, or asks for too long a wait", async () => {
    const faults = [
      (response) => response.writeHead(429, { "retry-after": "0" }).end(),
      (response) => response.writeHead(503).end(),
      (response) => response.destroy(),
    ];
    const flaky = await inFrontOf(
      bed,
      real(),
      ({ method }, response) => method === "PUT" && faults.shift()?.(response),
    );
    expect((await push(source, `${flaky.host}/${uniqueName("addon")}:v1`)).changed).toBe(true);
    expect(faults).toEqual([]);

    const limited = await inFrontOf(bed, real(), (_request, response) =>
      response.writeHead(429, { "retry-after": "3600" }).end(),
    );
    await expect(pull(`${limited.host}/a:v1`, bed.folder())).rejects.toMatchObject({
      retryAfterMs: 3_600_000,
      message: expect.stringContaining("rate limit"),
    });
    expect(limited.seen).toHaveLength(1);
  });

  it("pages its tags", async () => {
    const digest = `sha256:${"a".repeat(64)}`;
    const host = await mockServer(bed, ({ url }, response) => {
      const start = Number(/last=(\d+)/.exec(url)?.[1] ?? 0);
      const tags = Array.from({ length: Math.min(100, 250 - start) }, (_, index) => `0.${start + index}.0`);
      response
        .writeHead(200, {
          "docker-content-digest": digest,
          ...(start < 200 && { link: `</v2/a/tags/list?n=100&last=${start + 100}>; rel="next"` }),
        })
        .end(JSON.stringify({ tags }));
    });
    const releases = await listReleases(`${host}/a`, {});
    expect([releases.length, releases[0], releases[240].tag]).toEqual([
      250,
      { tag: "0.249.0", digest },
      "0.9.0",
    ]);
  });

  it("refuses our media types, and takes the image form", async () => {
    const { host } = await inFrontOf(bed, real(), async (request, response) => {
      if (request.method !== "PUT" || !request.url.includes("/manifests/")) return false;
      const refused = (await text(request)).includes("application/vnd.kubebundle");
      return response
        .writeHead(refused ? 400 : 201)
        .end(JSON.stringify({ errors: [{ code: "MANIFEST_INVALID" }] }));
    });
    await expect(push(source, `${host}/${uniqueName("addon")}:v1`)).rejects.toThrow(
      /MANIFEST_INVALID.*application\/vnd\.kubebundle\.config\.v1\+json, push with --format image/,
    );
    expect((await push(source, `${host}/${uniqueName("addon")}:v1`, { format: "image" })).changed).toBe(true);
  });

  it("is reached through the environment's proxy, and by plain HTTP only with --insecure", async () => {
    const proxy = await startProxy(bed, real());
    const env = Object.fromEntries(
      ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"].map((name) => [
        name,
        `http://user:p%40ss@${proxy.host}`,
      ]),
    );
    const args = ["push", source, `registry.invalid/${uniqueName("addon")}:v1`];
    expect(await bed.bundle(args, { env })).toMatchObject(
      failure(/speaks plain HTTP, not TLS; pass --insecure/),
    );
    await bed.json([...args, "--insecure"], { env });
    expect(new Set(proxy.seen.map(({ authorization }) => authorization))).toEqual(
      new Set([`Basic ${btoa("user:p@ss")}`]),
    );
  });
});
