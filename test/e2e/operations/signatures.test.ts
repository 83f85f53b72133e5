import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { describe, expect, inject, it } from "vitest";
import { digestOf } from "../../../src/base/digest.ts";
import { push, verify } from "../../../src/index.ts";
import { attachmentTag } from "../../../src/oci/referrers.ts";
import { copy } from "../../../src/operations/copy.ts";
import { sign } from "../../../src/operations/signing.ts";
import { output } from "../../bed/processes.ts";
import { program } from "../../bed/programs.ts";
import { readManifest, withRepository } from "../../support/artifacts.ts";
import { readFiles, useBed } from "../../support/files.ts";
import { configMap } from "../../support/objects.ts";
import { forward, inFrontOf } from "../../support/private-registry.ts";
import { keyPair, mockAuthority } from "../../support/signing.ts";
import { uniqueName } from "../../support/tenant.ts";

const bed = useBed();
bed.env.COSIGN_PASSWORD = "secret";
const real = () => inject("servers").registry;
const trusting = (pub) => ({ keys: { "trusted.pub": pub } });
// Should cosign ever look beyond loopback, it meets a closed port.
const OFFLINE = {
  HTTPS_PROXY: "http://127.0.0.1:1",
  HTTP_PROXY: "http://127.0.0.1:1",
  NO_PROXY: "",
  https_proxy: undefined,
  http_proxy: undefined,
};

async function artifact(host = real(), options = {}) {
  const repository = `${host}/${uniqueName("addon")}`;
  const { digest } = await push(
    bed.files({ "a.yaml": [configMap(uniqueName("a"))] }),
    `${repository}:v1`,
    options,
  );
  return { repository, digest, ref: `${repository}@${digest}` };
}

async function cosign(version, cwd, ...args) {
  const env = {
    ...bed.env,
    ...OFFLINE,
    HOME: cwd,
    ...(version === 2 && { SIGSTORE_REKOR_PUBLIC_KEY: join(cwd, "rekor.pub") }),
  };
  return output(await program(`cosign-${version}`), args, { cwd, env });
}
const withRekorKey = (files = {}) => bed.files({ "rekor.pub": keyPair().pub, ...files });
const cosignVerify = (version, cwd, ref) =>
  cosign(version, cwd, "verify", "--key", "cosign.pub", "--insecure-ignore-tlog", ref);
const OFFLINE_SIGNING = ["--yes", "--key", "cosign.key", "--tlog-upload=false"];
const WAYS = [
  [2, "classic", []],
  [3, "classic", ["--use-signing-config=false", "--new-bundle-format=false"]],
  [3, "bundle", ["--use-signing-config=false"]],
];

/** Adds the referrers API, which the real registry lacks. */
async function withReferrersApi() {
  const referrers = new Map();
  return inFrontOf(bed, real(), async (request, response) => {
    const [, subject] = /\/referrers\/([^?]+)/.exec(request.url) ?? [];
    const type = "application/vnd.oci.image.index.v1+json";
    if (subject)
      return response
        .writeHead(200, { "content-type": type })
        .end(JSON.stringify({ schemaVersion: 2, mediaType: type, manifests: referrers.get(subject) ?? [] }));
    if (request.method !== "PUT" || !request.url.includes("/manifests/")) return false;
    const bytes = await buffer(request);
    const { subject: about, mediaType, artifactType, annotations } = JSON.parse(bytes.toString());
    if (about)
      referrers.set(about.digest, [
        ...(referrers.get(about.digest) ?? []),
        { mediaType, artifactType, annotations, digest: digestOf(bytes), size: bytes.length },
      ]);
    const replay = Object.assign(Readable.from([bytes]), { method: "PUT", headers: request.headers });
    return forward(`http://${real()}${request.url}`, replay, response, (headers) => ({
      ...headers,
      ...(about && { "oci-subject": about.digest }),
    }));
  });
}

describe.each([
  ["ECDSA P-256", "ec", { namedCurve: "P-256" }],
  ["ECDSA P-384", "ec", { namedCurve: "P-384" }],
  ["RSA", "rsa", { modulusLength: 2048 }],
  ["Ed25519", "ed25519", {}],
])("with a plain %s key", (_name, type, options) => {
  const { key, pub } = keyPair(type, options);

  it.each([
    [2, "classic"],
    [3, "classic"],
    [3, "bundle"],
  ])("cosign %i verifies our %s signature", async (version, format) => {
    const { ref } = await artifact(real(), { sign: { key, formats: [format] } });
    expect(await cosignVerify(version, withRekorKey({ "cosign.pub": pub }), ref)).toContain(
      ref.split("@")[1],
    );
  });

  it("we verify each of cosign's", async () => {
    const cwd = withRekorKey({ "plain.pem": key });
    await cosign(2, cwd, "import-key-pair", "--key", "plain.pem", "--output-key-prefix", "cosign");
    for (const [version, format, flags] of WAYS) {
      const { ref } = await artifact();
      await cosign(version, cwd, "sign", ...OFFLINE_SIGNING, ...flags, ref);
      expect((await verify(ref, trusting(pub))).signature).toEqual({ key: "trusted.pub", format });
      await expect(verify(ref, trusting(keyPair(type, options).pub))).rejects.toThrow(
        /not made with trusted\.pub/,
      );
    }
  });
});

it("makes keys that cosign opens, opens cosign's, and never replaces one", async () => {
  const ours = withRekorKey();
  const theirs = withRekorKey();
  await bed.json(["keygen"], { cwd: ours });
  expect(statSync(join(ours, "cosign.key")).mode & 0o777).toBe(0o600);
  expect(await cosign(3, ours, "public-key", "--key", "cosign.key")).toBe(
    readFileSync(join(ours, "cosign.pub"), "utf8"),
  );
  expect((await bed.bundle(["keygen"], { cwd: ours })).stderr).toContain("already exists");

  await cosign(3, theirs, "generate-key-pair");
  const { ref } = await artifact();
  expect(
    (
      await bed.bundle(["sign", ref, "--key", "cosign.key"], {
        cwd: theirs,
        env: { COSIGN_PASSWORD: "wrong" },
      })
    ).stderr,
  ).toContain("cannot be decrypted");
  expect((await bed.json(["sign", ref, "--key", "cosign.key"], { cwd: theirs })).added).toEqual([
    "classic",
    "bundle",
  ]);
  expect((await bed.json(["sign", ref, "--key", "cosign.key"], { cwd: theirs })).added).toEqual([]);
  for (const version of [2, 3]) await cosignVerify(version, theirs, ref);
  await bed.json(["verify", ref, "--key", join(ours, "cosign.pub"), "--key", "cosign.pub"], { cwd: theirs });
});

it("signs before the tag moves, and pulls only what is signed", async () => {
  const { host, seen } = await inFrontOf(bed, real());
  const { key, pub } = keyPair();
  const repository = `${host}/${uniqueName("addon")}`;
  const folder = bed.folder();
  const source = bed.files({ "a.yaml": [configMap("a")] });
  const env = { KEY: key, PUB: pub };
  await bed.json(["push", source, `${repository}:stable`, "--sign", "env://KEY"], { env });
  const puts = seen.filter((request) => /^PUT .*manifests/.test(request));
  expect([puts.length, puts.at(-1)]).toEqual([5, expect.stringMatching(/stable$/)]);
  await bed.json(["pull", `${repository}:stable`, folder, "--key", "env://PUB"], { env });

  await push(bed.files({ "b.yaml": [configMap("b")] }), `${repository}:stable`);
  expect(
    await bed.bundle(["pull", `${repository}:stable`, folder, "--key", "env://PUB"], { env }),
  ).toMatchObject({ code: 1, stderr: expect.stringContaining("is not signed") });
  expect((await bed.bundle(["pull", `${repository}:stable`, folder, "--key", ""])).code).toBe(1);
  expect(readFiles(folder)).toEqual(readFiles(source));
});

it("uses the referrers API where there is one, in both directions", async () => {
  const { host } = await withReferrersApi();
  const cwd = withRekorKey();
  await bed.json(["keygen"], { cwd });
  const ours = await artifact(host);
  const theirs = await artifact(host);
  await bed.json(["sign", ours.ref, "--key", "cosign.key", "--signature-format", "bundle"], { cwd });
  await cosignVerify(3, cwd, ours.ref);
  await cosign(3, cwd, "sign", ...OFFLINE_SIGNING, "--use-signing-config=false", theirs.ref);
  expect((await bed.json(["verify", theirs.ref, "--key", "cosign.pub"], { cwd })).signature.format).toBe(
    "bundle",
  );
  for (const { repository, digest } of [ours, theirs])
    expect(await readManifest(`${repository}:${attachmentTag(digest)}`)).toBeUndefined();
});

it("takes neither an attestation nor a signature of another digest for a signature", async () => {
  const cwd = withRekorKey({ "predicate.json": "{}" });
  await bed.json(["keygen"], { cwd });
  const [key, pub] = ["key", "pub"].map((end) => readFileSync(join(cwd, `cosign.${end}`), "utf8"));
  const attested = await artifact();
  await cosign(
    3,
    cwd,
    "attest",
    ...OFFLINE_SIGNING,
    "--use-signing-config=false",
    "--predicate",
    "predicate.json",
    "--type",
    "custom",
    attested.ref,
  );
  await expect(verify(attested.ref, trusting(pub))).rejects.toThrow(/only an attestation/);

  for (const [format, suffix] of [
    ["classic", ".sig"],
    ["bundle", ""],
  ]) {
    const signed = await artifact(real(), { sign: { key, password: "secret", formats: [format] } });
    const { digest } = await push(bed.files({ "b.yaml": [configMap("b")] }), `${signed.repository}:v2`);
    await withRepository(signed.ref, async (repository) =>
      repository.putManifest(
        attachmentTag(digest, suffix),
        await repository.getManifest(attachmentTag(signed.digest, suffix)),
      ),
    );
    await expect(verify(`${signed.repository}:v2`, trusting(pub))).rejects.toThrow(
      /only a signature of another digest/,
    );
  }
});

it("copies both formats through a layout, keeps the destination's own, and lists neither", async () => {
  const classic = keyPair();
  const bundle = keyPair();
  const local = keyPair();
  const { repository } = await artifact(real(), { sign: { key: classic.key, formats: ["classic"] } });
  const layout = `oci-layout:${bed.folder()}`;
  const mirror = `${real()}/${uniqueName("mirror")}`;
  await sign(`${repository}:v1`, { key: bundle.key, formats: ["bundle"] }, {});
  await withRepository(repository, async (from) => {
    await output(
      await program("crane"),
      ["copy", `${repository}@${await from.resolve("v1")}`, `${mirror}:v1`],
      { env: bed.env },
    );
  });
  await sign(`${mirror}:v1`, { key: local.key }, {});
  await copy(`${repository}:v1`, layout, {});
  await copy(`${layout}:v1`, mirror, {});
  for (const [{ pub }, format] of [
    [classic, "classic"],
    [bundle, "bundle"],
    [local, "classic"],
  ]) {
    expect((await verify(`${mirror}:v1`, trusting(pub))).signature.format).toBe(format);
  }
  for (const place of [layout, mirror])
    expect((await bed.json(["list", place])).tags.map(({ tag }) => tag)).toEqual(["v1"]);
});

it.each(["classic", "bundle"])(
  "verifies a keyless %s signature of a mock authority, and no other",
  async (format) => {
    const authority = await mockAuthority();
    const stranger = await mockAuthority();
    const who = { subject: "https://ci.example/release", issuer: "https://issuer.example" };
    const good = await artifact();
    const unlogged = await artifact();
    await authority.signAs(good.repository, good.digest, { ...who, format });
    await authority.signAs(unlogged.repository, unlogged.digest, { ...who, format, logged: false });

    const cwd = bed.files({ "root.json": authority.trustedRoot });
    const flags = (subject) => [
      "verify",
      good.ref,
      "--trusted-root",
      "root.json",
      "--certificate-identity",
      subject,
      "--certificate-oidc-issuer",
      who.issuer,
    ];
    expect((await bed.json(flags(who.subject), { cwd })).signature).toEqual({ ...who, format });
    expect((await bed.bundle(flags("https://ci.example/rel"), { cwd })).stderr).toContain(
      "who is not trusted",
    );
    const check = (ref, { trustedRoot }, identity = who) =>
      verify(ref, { identities: [identity], trustedRoot });
    await expect(check(good.ref, authority, { ...who, issuer: "^other$" })).rejects.toThrow(
      /who is not trusted/,
    );
    await expect(check(good.ref, stranger)).rejects.toThrow(/keyless signature that is not valid/);
    await expect(check(unlogged.ref, authority)).rejects.toThrow(/keyless signature that is not valid/);
  },
);
