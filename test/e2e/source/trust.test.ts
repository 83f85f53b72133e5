import { readFileSync } from "node:fs";
import { describe, expect, inject, it } from "vitest";
import { findCondition } from "../../../schemas/api/resource.ts";
import { push } from "../../../src/index.ts";
import { sign } from "../../../src/operations/signing.ts";
import { readManifest } from "../../support/artifacts.ts";
import { useBed } from "../../support/files.ts";
import { configMap, secret } from "../../support/objects.ts";
import { inFrontOf, LOGIN, startPrivateRegistry, startProxy } from "../../support/private-registry.ts";
import { mockServer } from "../../support/servers.ts";
import { keyPair, mockAuthority } from "../../support/signing.ts";
import { Tenant, uniqueName, useTenant } from "../../support/tenant.ts";

const bed = useBed();
const tenant = useTenant(bed);
const { key, pub } = keyPair();
const statusCode = async (url) => (await fetch(url, { method: "HEAD" })).status;

async function release(name, { signed = true } = {}) {
  const revision = await tenant.push(name, [configMap(uniqueName("a"))], "next");
  if (signed) await sign(`${tenant.url(name)}:next`, { key }, {});
  await bed.json(["tag", `${tenant.url(name)}:next`, "stable"]);
  return revision.replace("next", "stable");
}

async function verifiedBundle(specFor = () => ({})) {
  const name = uniqueName("addon");
  await release(name);
  await tenant.put(secret(name, { "other.pub": keyPair().pub, "release.pub": pub, notes: "no key" }));
  const bundle = await tenant.bundle(name, {
    verify: { provider: "cosign", secretRef: { name } },
    ...specFor(name),
  });
  const { status } = await bundle.ready();
  expect(findCondition(status, "SourceVerified")).toMatchObject({
    status: "True",
    message: expect.stringContaining("release.pub"),
  });
  return { name, bundle, artifact: status.artifact };
}

describe("the last good artifact stays in service", () => {
  async function expectRefusal({ bundle, artifact }, words) {
    const { status } = await bundle.reason("VerificationFailed", words);
    expect([
      status.artifact,
      findCondition(status, "SourceVerified").status,
      await statusCode(artifact.url),
    ]).toEqual([artifact, "False", 200]);
  }

  it("when a new version is unsigned, until it is signed", async () => {
    const good = await verifiedBundle();
    const revision = await release(good.name, { signed: false });
    await good.bundle.reconcile();
    await expectRefusal(good, "is not signed");
    const [{ digest }] = (await readManifest(`${tenant.url(good.name)}:stable`)).layers;
    expect(await statusCode(good.artifact.url.replace(good.artifact.digest.slice(7), digest.slice(7)))).toBe(
      404,
    );
    await sign(`${tenant.url(good.name)}:stable`, { key }, {});
    await good.bundle.ready(revision);
  });

  it("when the key is changed to a wrong one, which is noticed at once", async () => {
    const good = await verifiedBundle();
    await tenant.put(secret(good.name, { "release.pub": keyPair().pub }));
    await expectRefusal(good, "not made with");
    await tenant.put(secret(good.name, { "release.pub": pub }));
    await good.bundle.ready();
  });

  it("when the tag moves to an unsigned version in the middle of a reconcile", async () => {
    let move;
    const front = await inFrontOf(
      bed,
      inject("servers").registry,
      async ({ url }) => void (url.endsWith(".sig") && (await move?.())),
    );
    const good = await verifiedBundle((name) => ({
      url: tenant.url(name).replace(tenant.registry, front.host),
    }));
    const signed = await release(good.name);
    move = () => ((move = undefined), release(good.name, { signed: false }));
    const { artifact } = (await good.bundle.reconcile()).status;
    expect([artifact.revision, move]).toEqual([signed, undefined]);
    await good.bundle.reconcile();
    await expectRefusal({ ...good, artifact }, "is not signed");
  });
});

it("withdraws an artifact that was never verified once verification is asked for and fails", async () => {
  const name = uniqueName("addon");
  await release(name, { signed: false });
  await tenant.put(secret(name, { "release.pub": pub }));
  const bundle = await tenant.bundle(name);
  const { url } = (await bundle.ready()).status.artifact;
  await bundle.patch({ spec: { verify: { secretRef: { name } } } });
  expect([(await bundle.reason("VerificationFailed")).status.artifact, await statusCode(url)]).toEqual([
    undefined,
    404,
  ]);
  await bundle.patch({ spec: { verify: null } });
  expect((await bundle.ready()).status.conditions).toHaveLength(1);
});

it.each([
  ["moves on to a signed one", { ref: { tag: "signed" } }, "Succeeded"],
  ["is suspended", { suspend: true }, "VerificationFailed"],
])("stops serving an unsigned revision when a Bundle gets verify and %s", async (_name, spec, reason) => {
  const name = uniqueName("addon");
  await release(name, { signed: false });
  await tenant.push(name, [configMap("signed")], "signed");
  await sign(`${tenant.url(name)}:signed`, { key }, {});
  await tenant.put(secret(name, { "release.pub": pub }));
  const bundle = await tenant.bundle(name);
  const { url } = (await bundle.ready()).status.artifact;
  await bundle.patch({ spec: { ...spec, verify: { secretRef: { name } } } });
  expect((await bundle.reason(reason)).status.artifact?.url).not.toBe(url);
  expect(await statusCode(url)).toBe(404);
});

it("does not go on saying SourceVerified once its keys are gone", async () => {
  const { name, bundle } = await verifiedBundle();
  await tenant.management.kubectl(["delete", "secret", "-n", tenant.namespace, name]);
  expect(findCondition((await bundle.reason("SecretUnavailable")).status, "SourceVerified").status).toBe(
    "Unknown",
  );
});

it("verifies keylessly, and again when the policy changes", async () => {
  const name = uniqueName("addon");
  const authority = await mockAuthority();
  const revision = await release(name, { signed: false });
  await authority.signAs(tenant.url(name), revision.split("@")[1], {
    subject: "https://ci.example/release",
    issuer: "https://issuer.example",
    format: "bundle",
  });
  await tenant.put(secret(name, { "trusted_root.json": authority.trustedRoot }));
  const verify = (subject) => ({
    trustedRootSecretRef: { name },
    matchOIDCIdentity: [{ issuer: "^https://issuer\\.example$", subject }],
  });
  const bundle = await tenant.bundle(name, { verify: verify("^https://ci\\.example/") });
  await bundle.ready();
  await bundle.patch({ spec: { verify: verify("^https://other") } });
  await bundle.reason("VerificationFailed", "who is not trusted");
});

it("spends one HEAD on an unchanged tag, verified and with a token or not, and obeys a 429", async () => {
  const realm = await inFrontOf(bed, "", (_request, response) =>
    response.end('{"token": "t", "expires_in": 3600}'),
  );
  let isLimited = false;
  const { host, seen } = await inFrontOf(bed, inject("servers").registry, ({ headers }, response) => {
    if (isLimited) return response.writeHead(429, { "retry-after": "3600" }).end();
    return (
      headers.authorization !== "Bearer t" &&
      response.writeHead(401, { "www-authenticate": `Bearer realm="http://${realm.host}"` }).end()
    );
  });
  const { bundle, artifact } = await verifiedBundle((name) => ({
    url: tenant.url(name).replace(tenant.registry, host),
  }));
  seen.length = 0;
  for (let times = 0; times < 5; times++) await bundle.reconcile();
  expect([seen, realm.seen.length]).toEqual([Array(5).fill(expect.stringMatching(/^HEAD .*\/stable$/)), 1]);
  isLimited = true;
  await bundle.reconcile();
  expect((await bundle.reason("RegistryError", "rate limit")).status.artifact).toEqual(artifact);
  expect(seen).toHaveLength(6);
});

it("pulls a private artifact with each kind of Secret, and never for a Bundle without one", async () => {
  const registry = await startPrivateRegistry(bed, { mutual: true });
  const [ca, cert, tlsKey] = [registry.ca, registry.cert, registry.key].map((path) =>
    readFileSync(path, "utf8"),
  );
  const url = `oci://${registry.host}/private`;
  const { digest } = await push(bed.files({ "a.yaml": [configMap("private")] }), `${url}:stable`, {
    credentials: LOGIN,
    tls: { ca, cert, key: tlsKey },
  });
  const certificates = secret("certificates", { "ca.crt": ca, "tls.crt": cert, "tls.key": tlsKey });
  const login = (password) =>
    secret("pull", {
      ".dockerconfigjson": JSON.stringify({ auths: { [registry.host]: { ...LOGIN, password } } }),
    });
  const spec = { url, certSecretRef: { name: "certificates" } };
  await Promise.all([tenant.put(certificates), tenant.put(login("stale"))]);
  const bundle = await tenant.bundle("private", { ...spec, secretRef: { name: "pull" } });
  await bundle.reason("AuthenticationFailed", "401");
  await tenant.put(login(LOGIN.password));
  const { artifact } = (await bundle.ready()).status;

  const proxy = await startProxy(bed, registry.host);
  await tenant.put(secret("proxy", { address: `http://${proxy.host}`, username: "u", password: "p@ss" }));
  await tenant.put({
    apiVersion: "v1",
    kind: "ServiceAccount",
    metadata: { name: "puller" },
    imagePullSecrets: [{ name: "pull" }],
  });
  await (
    await tenant.bundle("by-account", {
      ...spec,
      serviceAccountName: "puller",
      proxySecretRef: { name: "proxy" },
    })
  ).ready();
  expect(proxy.seen[0]).toEqual({
    method: "CONNECT",
    url: registry.host,
    authorization: `Basic ${btoa("u:p@ss")}`,
  });

  // The same controller has the content in its store, and a login for this registry in its memory.
  const outsider = await tenant.bundle("outsider", { ...spec, ref: { digest } });
  const { status, metadata } = await outsider.reason("AuthenticationFailed");
  expect(status.artifact).toBeUndefined();
  await outsider.patch({ spec: { suspend: true } });
  await outsider.until("the suspension", (resource) => resource.status.observedGeneration === 2);
  const forged = artifact.url.replace(/private\/[^/]+/, `outsider/${metadata.uid}`);
  await outsider.api.patch(
    outsider.type,
    outsider.metadata,
    { status: { artifact: { ...artifact, url: forged } } },
    { subresource: "status" },
  );
  await outsider.patch({ spec: { suspend: false } });
  await outsider.reason("AuthenticationFailed");
  expect(await statusCode(forged)).toBe(503);
  expect(tenant.controller.daemon.log).not.toContain(LOGIN.password);
});

it("obeys the operator: registries, verification, and who may use the cloud identity", async () => {
  const metadata = await mockServer(bed, ({ headers }, response) =>
    response.end(
      JSON.stringify(headers["metadata-flavor"] === "Google" && { access_token: "cloud", expires_in: 3600 }),
    ),
  );
  const { host } = await inFrontOf(
    bed,
    tenant.registry,
    ({ headers }, response) =>
      headers.authorization !== `Basic ${btoa("oauth2accesstoken:cloud")}` &&
      response.writeHead(401, { "www-authenticate": "Basic" }).end(),
  );
  const name = uniqueName("addon");
  await release(name);
  const spec = {
    url: tenant.url(name).replace(tenant.registry, host),
    provider: "gcp",
    verify: { secretRef: { name: "keys" } },
  };
  const env = { GCE_METADATA_HOST: metadata };
  const listed = new Tenant(bed);
  const unlisted = new Tenant(bed);
  const args = [
    "--allow-registry",
    host,
    "--require-verification",
    "--cloud-identity-namespace",
    listed.namespace,
  ];
  for (const team of [listed, unlisted])
    await (await team.start({ args, env })).put(secret("keys", { "release.pub": pub }));

  await (await listed.bundle("cloud", spec)).ready();
  await (
    await unlisted.bundle("cloud", spec)
  ).reason("AccessDenied", "may not use the controller's cloud identity");
  await (
    await listed.bundle("elsewhere", { ...spec, url: tenant.url(name) })
  ).reason("AccessDenied", "not among the registries");
  await (
    await listed.bundle("unverified", { ...spec, verify: undefined })
  ).reason("AccessDenied", "requires every Bundle to be verified");
});

it("uses a stored copy after a 404 only, and only under the url and keys that it was fetched with", async () => {
  let status;
  const refuseOld = ({ url }, response) =>
    status && url.includes(digest.slice("sha256:".length)) && response.writeHead(status).end();
  const front = await inFrontOf(bed, tenant.registry, refuseOld);
  const other = await inFrontOf(bed, tenant.registry, refuseOld);
  const urlAt = ({ host }, name) => `oci://${host}/${tenant.namespace}/${name}`;
  const { name, bundle, artifact } = await verifiedBundle((own) => ({ url: urlAt(front, own) }));
  const [, digest] = artifact.revision.split("@");
  const newer = await release(name);
  await bundle.reconcile();
  await bundle.ready(newer);

  status = 404;
  const defaultNamespace = await tenant.workloadNamespace();
  const pinned = await tenant.deployment(name, { revision: artifact.revision, defaultNamespace });
  await pinned.ready();
  // Each change of the Bundle resolves its pins again.
  status = 403;
  await bundle.patch({ spec: { interval: "2h" } });
  await pinned.reason("ArtifactUnavailable", "403");
  status = 404;
  await bundle.patch({ spec: { url: urlAt(other, name) } });
  await pinned.reason("ArtifactUnavailable", `not found in ${urlAt(other, name)}`);
  await bundle.patch({ spec: { url: urlAt(front, name) } });
  await pinned.ready();
  await tenant.put(secret(name, { "release.pub": pub, "other.pub": keyPair().pub }));
  await pinned.reason("ArtifactUnavailable", "no stored copy");
});
