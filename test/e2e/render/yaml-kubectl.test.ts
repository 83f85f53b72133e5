import fc from "fast-check";
import { expect, it } from "vitest";
import { DEFAULT_LIMITS } from "../../../schemas/limits.ts";
import { toJson } from "../../../src/base/json.ts";
import { readObjects } from "../../../src/manifest/objects.ts";
import { newParseContext } from "../../../src/manifest/yaml/documents.ts";
import { writeYaml } from "../../../src/manifest/yaml/write.ts";
import { output } from "../../bed/processes.ts";
import { program } from "../../bed/programs.ts";
import { useBed } from "../../support/files.ts";

const bed = useBed();
const HEAD = "apiVersion: x.example/v1\nkind: X\nmetadata: {name: a}\n";

/** Reads the text with kubectl and with our reader, and gives both results with long integers kept exact. */
async function readBothWays(text) {
  const exact = (json) =>
    JSON.parse(json.replaceAll(/(?<=^ +(?:".*": )?)(-?\d{16,19})(?=,?$)/gm, '"exactly $1"'));
  const printed = await output(
    await program("kubectl"),
    ["label", "--local", "-f", "-", "absent-", "-o", "json"],
    { input: text, env: bed.env },
  );
  const reading = newParseContext(DEFAULT_LIMITS);
  const ours = readObjects("a.yaml", Buffer.from(text), reading).map(
    ({ object }) => exact(toJson(object, 1)).value,
  );
  expect(reading.problems.filter(({ severity }) => severity === "error")).toEqual([]);
  return { ours, theirs: printed.split(/^(?=\{)/m).map((json) => exact(json).value) };
}

async function expectSame(bodies) {
  const { ours, theirs } = await readBothWays(bodies.map((body) => `${HEAD}${body}\n`).join("---\n"));
  const labelled = (values) => values.map((value, index) => [bodies[index], value]);
  expect(ours).toHaveLength(bodies.length);
  expect(labelled(ours)).toEqual(labelled(theirs));
}

it("reads the known hard cases as kubectl does", async () => {
  const scalars =
    `yes on y no Off ~ Null 0644 0o644 0X1F -0b11 08 1e3 1_000 1_ _1 .5_5 22:22 . e3 = << 2001-01-01 1.0 -0 -0.0 1e400
    9007199254740993 -9223372036854775808 18446744073709551615 123456789012345678901234 \${A:=b}`.split(
      /\s+/,
    );
  const structures = [
    ...[
      "{a: 2, <<: {a: 1}}",
      "{<<: {a: 1}, a: 2}",
      "{<<: [{a: 1}, {a: 2, b: 2}]}",
      '{"<<": {a: 1}}',
      "{a: 1, a: 2}",
    ],
    ...[
      "{1: a, y: b, 1.5: c, 0x10: d, 1e3: e, 0.1234567891: f, 1e7: g}",
      "{a, b: }",
      "[&a x, *a, &b {c: 1}, *b]",
    ],
    ...["!!str 1", '!!int "1"', "!!float 1", "!!binary aGk=", "!custom 1", "! 1", "!!str", "!!set {a, b}"],
    ...[
      '[\n  "a",\n]',
      '\n  a: "b\nc"',
      "\n  a: {\n  b: 1\n}",
      "|+\n  a\n\n",
      ">-\n  a\n  b\n\n  c",
      '"a"#b',
    ],
  ];
  await expectSame([...scalars, ...structures].map((text) => `value: ${text}`));
});

it("reads seeded scalars as kubectl does, as values and as keys", async () => {
  const pieces = fc.constantFrom(
    ..."0 0 1 7 8 9 12 _ . e E + - x X o b f n y Y es N o ff 0x 0o 0b 99999999999 :2".split(" "),
  );
  const scalars = fc
    .sample(fc.array(pieces, { minLength: 1, maxLength: 5 }), { seed: 1, numRuns: 1500 })
    .map((parts) => parts.join(""));
  const usable = [...new Set(scalars)].filter((text) => !/^(-|---|\.\.\.)$/.test(text));
  // kubectl refuses an integer key that does not fit 63 bits.
  await expectSame(usable.map((text) => `value:\n  a: ${text}${text.length < 17 ? `\n  ${text}: b` : ""}`));
});

it("writes seeded values so that kubectl and our reader both get them back", async () => {
  const awkward = fc.constantFrom(
    ..."yes|0644|0X1F|1_0|~|<<|\n| |\t|#|: |- |\"|'|\\|\u0085|\u2028|\uFEFF|\u007F|é|😀|---|a".split("|"),
  );
  const text = fc.array(awkward, { maxLength: 5 }).map((parts) => parts.join(""));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      text,
      fc.integer(),
      fc.boolean(),
      fc.array(tie("value")),
      fc.dictionary(text, tie("value"), { noNullPrototype: true }),
    ),
  }));
  const values = fc.sample(value, { seed: 2, numRuns: 400 });
  const { ours, theirs } = await readBothWays(
    writeYaml(
      values.map((item) => ({ apiVersion: "x.example/v1", kind: "X", metadata: { name: "a" }, value: item })),
    ),
  );
  expect(theirs).toEqual(values);
  expect(ours).toEqual(values);
});
