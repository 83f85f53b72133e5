import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { DEFAULT_LIMITS } from "../../../schemas/limits.ts";
import { generateBundlefile } from "../../../src/lint/init-bundlefile.ts";
import { render } from "../../../src/render/render.ts";
import { toTree } from "../../support/files.ts";

const HEAD = "apiVersion: x.example/v1\nkind: X\nmetadata: {name: a}\n";
const renderWith = (body, values = {}, Bundlefile = "") =>
  render(toTree({ Bundlefile, "a.yaml": HEAD + body }), { values }, DEFAULT_LIMITS);
const valueOf = async (text, ...rest) => (await renderWith(`value: ${text}`, ...rest)).objects[0].value;
const ALL = "substitution: all";

describe("clusterctl's forms", () => {
  it.each([
    ["${V} ${ V } ${ V} ${V }", "a.b/a.C a.b/a.C a.b/a.C a.b/a.C"],
    ["${U:=d} ${U=d} ${U:-d} ${U:?d} ${U:+d} ${E:=d} ${V:+d}", "d d d d d d a.b/a.C"],
    ['${U:=${W:-${V}}} ${U:="q"}', 'a.b/a.C "q"'],
    ["${#V} ${#G}", "7 6"],
    ["${V^} ${V^^} ${V,,} ${G,}", "A.b/a.C A.B/A.C a.b/a.c grüß"],
    ["${V:2} ${V:2:3} ${V:99}|", "b/a.C b/a |"],
    ["${V#*.} ${V##*.} ${V%.*} ${V%%.*} ${V#[a-c]?} ${V#z}", "b/a.C C a.b/a a b/a.C a.b/a.C"],
    ["${V/a/x} ${V//a/x} ${V/#a/x} ${V/%C/x} ${V/#b/x}", "x.b/a.C x.b/x.C x.b/a.C a.b/a.x a.b/a.C"],
    ["${V/\\//\\\\} ${V//./} ${V/a/$&}", "a.b\\a.C ab/aC $&.b/a.C"],
    ["$$ $${V} $V $(V) $", "$ ${V} $V $(V) $"],
  ])("%s", async (text, expected) => {
    expect(await valueOf(`'${text}'`, { V: "a.b/a.C", E: "", G: "Grüß" }, ALL)).toBe(expected);
  });

  it.each(["${V-d}", "${V+d}", "${V$W}", "${V", "${}", "${ V:=d}", "${V:x}", "${V:=".repeat(100)])(
    "refuses %s",
    async (text) => {
      await expect(valueOf(`'${text}'`, { V: "v" }, ALL)).rejects.toThrow(
        /^a\.yaml:4: .*(malformed|substring)/,
      );
    },
  );

  it("fails for every missing value together, whatever the operator", async () => {
    await expect(valueOf("'${A^^} ${B:0:1} ${#C} ${D:=} ${E:=${F}}'", {}, ALL)).rejects.toThrow(
      /no value: A \(a\.yaml:4\), B .*, C .*, D .*, F /,
    );
  });
});

describe("declared variables", () => {
  const DECLARED =
    "variables:\n  ID: {default: 004}\n  N: {type: integer, default: 2}\n  ON: {type: boolean, default: yes}\n  LIST: {type: array, default: [a, 1]}";

  it("give their type only to an unquoted scalar that is exactly one placeholder", async () => {
    expect(await valueOf('[${ID}, ${N}, "${N}", x${N}, ${ON}, ${LIST}, {k${N}: v}]', {}, DECLARED)).toEqual([
      "004",
      2,
      "2",
      "x2",
      true,
      ["a", 1],
      { k2: "v" },
    ]);
    expect(
      await valueOf(
        "[${N}, ${ON}, ${LIST}, ${GIVEN}]",
        { N: "3", ON: "false", LIST: "[b]", GIVEN: "5" },
        DECLARED,
      ),
    ).toEqual([3, false, ["b"], "5"]);
  });

  it("are read as YAML under `all` when they are not declared", async () => {
    expect(
      await valueOf('\n- ${A}\n- "${A}"\n- ${B:=["10.0.0.0/8"]}\n- ${C}', { A: "0644", C: "x: y" }, ALL),
    ).toEqual([420, "0644", ["10.0.0.0/8"], "x: y"]);
  });

  it("read the quotes of an unquoted placeholder's own default as YAML", async () => {
    expect(await valueOf('\n- ${B:=""}\n- ${B:="1"}\n- ${Q}', { Q: '"kept"' }, "variables: {B: {}}")).toEqual(
      ["", "1", '"kept"'],
    );
  });

  it("refuse a value of another type without showing it", async () => {
    await expect(valueOf("${N}", { N: "hunter2" }, DECLARED)).rejects.toThrow(
      /^(?!.*hunter2).*N is not an integer/s,
    );
  });

  it("leave a script's own text alone, with no warning", async () => {
    const script = "echo $$ ${HOME} ${A[@]} ${DS_PROMETHEUS} ${X-y} $${Y} ${X:-${N}} $${N}";
    expect(await renderWith(`value: '${script}'`, {}, DECLARED)).toMatchObject({
      objects: [{ value: "echo $$ ${HOME} ${A[@]} ${DS_PROMETHEUS} ${X-y} $${Y} ${X:-2} ${N}" }],
      warnings: [],
    });
  });

  it("may default to a built-in", async () => {
    const bundlefile = "variables:\n  PORT: {type: integer, default: '${CONTROL_PLANE_PORT}'}";
    expect(await valueOf("${PORT}", { CONTROL_PLANE_PORT: "6443" }, bundlefile)).toBe(6443);
    await expect(valueOf("${PORT}", {}, bundlefile)).rejects.toThrow(/no value: CONTROL_PLANE_PORT/);
  });

  it("keep any value exactly, and never change the structure", async () => {
    const text = fc
      .array(fc.constantFrom("\n", ": ", "- ", "${V}", "$$", '"', "'", "#", "{", "---", "0", "yes", " "))
      .map((parts) => parts.join(""));
    const property = fc.asyncProperty(text, async (V) => {
      expect(
        await valueOf('\n  a: ${V}\n  b: "<${V}>"\n  c: |\n    ${V}', { V }, "variables: {V: {}}"),
      ).toEqual({ a: V, b: `<${V}>`, c: `${V}\n` });
    });
    await fc.assert(property, { seed: 3, numRuns: 200 });
  });

  it("cannot multiply text without bound", async () => {
    await expect(valueOf("'${V//a/${V//a/${V}}}'", { V: "a".repeat(10_000) })).rejects.toThrow(
      /"substituted" limit/,
    );
  });
});

it("takes some parts or all, and names the ones that there are", async () => {
  const object = (name) => `${HEAD.replace("name: a", `name: ${name}`)}value: x`;
  const tree = toTree({
    Bundlefile: "parts:\n  crds: {path: ./crds/}\n  one: {path: one.yaml}",
    "crds/a.yaml": object("a"),
    "crds-old/b.yaml": object("b"),
    "one.yaml": object("c"),
  });
  const names = async (inputs) =>
    (await render(tree, inputs, DEFAULT_LIMITS)).objects
      .map(({ metadata }) => metadata.name)
      .sort()
      .join();
  expect([
    await names({}),
    await names({ parts: ["crds"] }),
    await names({ parts: ["crds", "one"] }),
    await names({ path: "crds-old" }),
  ]).toEqual(["a,b,c", "a", "a,c", "b"]);
  await expect(names({ parts: ["crd"] })).rejects.toThrow(/no part "crd"; its parts are: crds, one/);
});

it("drafts a Bundlefile from the placeholders that look like variables", () => {
  const body =
    "image: app:${TAG:-v1}\nreplicas: ${COUNT}\ndebug: ${DEBUG:=false}\nversion: ${V:=1.10}\nvalue: ${ENV:=true}\nscript: cd ${HOME} && ls ${DIR} ${POD_CIDR}";
  expect(generateBundlefile("app", toTree({ "a.yaml": HEAD + body }), DEFAULT_LIMITS)).toMatchObject({
    bundlefile: {
      variables: {
        TAG: { default: "v1" },
        COUNT: { type: "integer" },
        DEBUG: { type: "boolean", default: false },
        POD_CIDR: {},
        V: { default: "1.10" },
        ENV: { default: "true" },
      },
    },
    leftAlone: ["DIR", "HOME"],
  });
});
