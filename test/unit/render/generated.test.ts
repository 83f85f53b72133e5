import { hashSync } from "bcryptjs";
import { expect, it } from "vitest";
import { restoreGeneratedValues } from "../../../src/deploy/generated-values.ts";
import { findGenerated } from "../../../src/render/helm/generated/detect.ts";
import { hashesOfGivenPasswords } from "../../../src/render/helm/generated/password-hashes.ts";
import { configMap } from "../../support/objects.ts";

let serial = 0;
const random = () => `r${(serial += 7919)}x`;
const text = (make) => () => [configMap("a", { text: make() })];

/** A cluster that takes one version of a chart after another. */
function target(live?) {
  let stored;
  const context = { discovery: { find: async () => ({}) }, api: { get: async () => live } };
  return async (run, valuesDigest = "") => {
    const objects = run();
    const generated = findGenerated(objects, [run(), run()]);
    const source = {
      objects,
      generated,
      hashKeys: await hashesOfGivenPasswords(generated, []),
      chart: { valuesDigest },
      renderAgain: async () => run(),
    };
    const restored = await restoreGeneratedValues(context, source, stored);
    stored = restored.generated;
    return restored.objects;
  };
}
const textOf = ([{ data }]) => data.text;

it.each([
  ["a list", (name) => `- name: ${name}\n  password: ${random()}\n`],
  ["a list whose names come last", (name) => `- password: ${random()}\n  user: ${name}\n`],
  ["blocks", (name) => `${name}:\n  port: 1\n  password: ${random()}\n`],
  ["sections", (name) => `[${name}]\npassword = ${random()}\n`],
])("keeps each password with its user in %s, on upgrade and on adoption", async (_form, entry) => {
  const users = (...names) => text(() => names.map(entry).join(""));
  const ship = target();
  const [before] = await ship(users("bob", "carol"));
  const lines = before.data.text.split(/(?<=\n)/);
  const bob = lines.slice(0, lines.length / 2).join("");
  const carol = lines.slice(lines.length / 2).join("");
  for (const next of [ship, target(before)]) {
    const after = textOf(await next(users("alice", "carol", "bob")));
    expect([after.endsWith(carol + bob), new Set(after.match(/r\d+x/g)).size]).toEqual([true, 3]);
  }
});

it("refuses to guess whose password is whose", async () => {
  const users = (...names) =>
    text(() => names.map((name) => `user: ${name}\npassword: ${random()}\n`).join(""));
  const ship = target();
  await ship(users("bob", "carol"));
  await expect(ship(users("alice", "bob", "carol"))).rejects.toThrow("ambiguous which current value");
});

it.each([
  [(host) => `{"a":"${random()}","host":"${host}","b":"${random()}"}`],
  [(host) => `db?password=${random()}&host=${host}`],
  [(host) => `postgres://${host}:${random()}@db`],
])("ships fixed text beside a generated value: %s", async (make) => {
  const ship = target();
  const before = textOf(await ship(text(() => make("old"))));
  expect(textOf(await ship(text(() => make("new"))))).toBe(before.replace("old", "new"));
});

it("keeps the whole of a timestamp", async () => {
  const ship = target();
  const at = (minute) => text(() => `at: 2026-01-01T10:${minute}:${10 + (serial++ % 50)}Z`);
  const before = await ship(at(10));
  expect(await ship(at(11))).toEqual(before);
});

it("regenerates a salted hash when the values change, unless it may be the hash of a generated password", async () => {
  const hash = () => `admin:${hashSync("password", 4)}`;
  const given = target();
  const madeUp = target();
  const first = await given(text(hash), "1");
  expect(await given(text(hash), "1")).toEqual(first);
  expect(await given(text(hash), "2")).not.toEqual(first);
  const both = () => [configMap("a", { hash: hash(), password: random() })];
  expect(await madeUp(both, "1")).toEqual(await madeUp(both, "2"));
});

it("changes a checksum when a plain ConfigMap of its pods changes", async () => {
  const version = (level) => () => [
    configMap("generated", { password: random() }),
    configMap("plain", { level }),
    {
      apiVersion: "apps/v1",
      kind: "DaemonSet",
      metadata: { name: "a" },
      spec: {
        template: {
          metadata: { annotations: { sum: String(serial++).padStart(64, "0") } },
          spec: { volumes: [{ configMap: { name: "plain" } }] },
        },
      },
    },
  ];
  const ship = target();
  const [, , pods] = await ship(version("info"));
  expect((await ship(version("info")))[2]).toEqual(pods);
  expect((await ship(version("debug")))[2]).not.toEqual(pods);
});
