import { describe, expect, it } from "vitest";
import { pushedRepositories, RateLimit } from "../../../controller/bundle/webhook.ts";
import { proxyPath } from "../../../src/client/cluster-backend.ts";
import { assertNotLinkLocal } from "../../../src/net/link-local.ts";
import { parseReference } from "../../../src/oci/reference.ts";
import { cloudRegistry } from "../../../src/source/oci/cloud/logins.ts";
import { chooseTag } from "../../../src/source/oci/select-tag.ts";
import { isAllowedRegistry } from "../../../src/source/policy.ts";

// These tests call pure functions and open no connection.

describe("a range", () => {
  const TAGS = [
    "0.9.0",
    "0.11.0",
    "0.10.0",
    "1.2.3_abc",
    "1.2.0067",
    "v1.14",
    "v1.1.0",
    "2.0.0-rc.1",
    "2.1.0-beta.1",
    "latest",
  ];

  it.each([
    ["0.*", undefined, "0.11.0"],
    ["*", undefined, "1.2.3_abc"],
    [">=1.0.0, <1.2.0", undefined, "v1.1.0"],
    ["0.x, != 0.11.0", undefined, "0.10.0"],
    ["~0.9 || 7.x", undefined, "0.9.0"],
    [">=1.0.0-0", undefined, "2.1.0-beta.1"],
    [">=1.0.0-0", "-rc", "2.0.0-rc.1"],
    ["2.0.x-0", undefined, "2.0.0-rc.1"],
    ["=>1.0.0", undefined, "1.2.3_abc"],
    ["3.x", undefined, undefined],
  ])("%s with the filter %s takes %s", (range, filter, tag) => {
    expect(chooseTag(TAGS, range, filter).tag).toBe(tag);
  });

  it("lists tags that are not valid versions, and rejects an invalid range or pattern", () => {
    expect(chooseTag(TAGS, "*", undefined).skipped).toEqual(["1.2.0067", "v1.14"]);
    for (const range of ["recent", "1.x ||", " ", ","])
      expect(() => chooseTag(TAGS, range, undefined)).toThrow(/is not a range/);
    expect(() => chooseTag(TAGS, "*", "(")).toThrow(/semverFilter is not a valid regular expression/);
  });
});

describe("link-local addresses", () => {
  it.each([
    "169.254.1.2",
    "0xa9fe0102",
    "2851995906",
    "[fe80::1]",
    "[febf::1]",
    "[::ffff:169.254.1.2]",
    "[64:ff9b::169.254.1.2]",
  ])("are refused as %s", (host) => {
    expect(() => assertNotLinkLocal(new URL(`http://${host}/`).hostname)).toThrow(/link-local/);
  });

  it("are refused among the addresses of a name, and no others are", () => {
    expect(() => assertNotLinkLocal("registry.example", ["192.0.2.1", "fe80::1%eth0"])).toThrow(
      /registry\.example is at the link-local address fe80::1/,
    );
    expect(() =>
      assertNotLinkLocal("registry.example", ["10.0.0.1", "127.0.0.1", "169.255.0.1", "::1", "fec0::1"]),
    ).not.toThrow();
  });
});

it.each([
  ["registry.example/team/cni", true],
  ["registry.example/team-b/cni", false],
  ["registry.example:5000/team/cni", false],
  ["eu.mirror.example/any", true],
  ["evilmirror.example/any", false],
  ["index.docker.io/library/a", true],
])("the operator's list allows %s: %s", (ref, allowed) => {
  expect(
    isAllowedRegistry(parseReference(ref), ["oci://registry.example/team/", "*.mirror.example", "docker.io"]),
  ).toBe(allowed);
});

it.each([
  ["aws", "123456789012.dkr.ecr.eu-west-1.amazonaws.com"],
  ["gcp", "europe-west1-docker.pkg.dev"],
  ["azure", "team.azurecr.io"],
])("the %s identity goes only to that cloud's registries, over TLS", (provider, host) => {
  expect(cloudRegistry(provider, host, false).origin).toBe(`https://${host}`);
  for (const [other, insecure] of [
    [`${host}.example`, false],
    ["registry.example", false],
    [host, true],
  ]) {
    expect(() => cloudRegistry(provider, other, insecure)).toThrow(/sent only to/);
  }
});

it("reads pushes, and nothing else, from a webhook's body", () => {
  const event = (action) => ({
    action,
    target: { repository: action, mediaType: "application/vnd.oci.image.manifest.v1+json" },
  });
  expect(pushedRepositories({ events: [event("pull"), event("push")] })).toEqual(["push"]);
  expect(
    pushedRepositories({ type: "PUSH_ARTIFACT", event_data: { repository: { repo_full_name: "a/b" } } }),
  ).toEqual(["a/b"]);
  expect(pushedRepositories({ reference: "oci://registry.example:5000/a/b:v1@sha256:00" })).toEqual(["a/b"]);
  expect(pushedRepositories({})).toBeUndefined();
});

it("limits a rate to a burst and then a steady flow", () => {
  const limit = new RateLimit(2, 10);
  expect([0, 0, 0, 50, 100, 100].map((atMs) => limit.take(atMs))).toEqual([
    true,
    true,
    false,
    false,
    true,
    false,
  ]);
});

it("finds the API server's proxy path only for a Service's URL", () => {
  expect(proxyPath("http://source.kubebundle.svc.cluster.local./a/b")).toBe(
    "/api/v1/namespaces/kubebundle/services/http%3Asource%3A80/proxy/a/b",
  );
  expect(proxyPath("http://artifacts.example/a")).toBeUndefined();
});
