import { expect, it } from "vitest";
import { compileExpression } from "../../../src/base/cel.ts";

const variables = {
  spec: { replicas: 3, ratio: 0.5, name: "Edge-7", labels: { "a.b/c": "x" }, none: null },
  status: {
    conditions: [
      { type: "Ready", status: "True" },
      { type: "Synced", status: "False" },
    ],
  },
  many: Array.from({ length: 300 }, (_, index) => index),
};
const evaluate = (source) => compileExpression(source, "it")(variables);

it.each([
  ["spec.replicas / 2", 1],
  ["spec.ratio * 2.0", 1],
  ["spec.labels['a.b/c']", "x"],
  ["has(spec.absent) ? spec.absent : 'default'", "default"],
  ["spec.absent == 1 || spec.none == null", true],
  ["status.conditions.filter(c, c.type == 'Ready').all(c, c.status == 'True')", true],
  ["status.conditions.exists_one(c, c.status == 'False')", true],
  ["status.conditions.map(c, c.type).join(',')", "Ready,Synced"],
  ["spec.name.lowerAscii().replace('-', '_').matches('(?i)^EDGE_\\\\d$')", true],
  ["strings.quote(spec.name)", '"Edge-7"'],
  ["{'a': [1, 2u]}", { a: [1, 2] }],
  ["size(many.map(n, n * 2))", 300],
])("%s", (source, value) => {
  expect(evaluate(source)).toEqual({ value });
});

it.each([
  ["nested loops", "many.all(a, many.all(b, many.all(c, true))) || true"],
  ["a list that doubles", `[1]${".map(a, [a, a])".repeat(40)}`],
  ["a string that doubles", `['ab']${".map(a, a + a)".repeat(40)}`],
  ["a string that squares", `['abcdefgh']${".map(a, a.replace('', a))".repeat(6)}`],
])("stops %s", (_what, source) => {
  expect(evaluate(source)).toEqual({ error: expect.stringContaining("costs more than the limit") });
});

it("cannot access JavaScript's properties or globals", () => {
  for (const source of ["spec.constructor", "constructor", "spec.__proto__", "toString"])
    expect(evaluate(source)).toHaveProperty("error");
});
