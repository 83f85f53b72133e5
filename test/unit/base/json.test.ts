import fc from "fast-check";
import { expect, it } from "vitest";
import { isSameJson, toCanonicalJson } from "../../../src/base/json.ts";

// Few keys and values, so that many pairs are equal.
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(undefined, null, 1, 1n, "1", true),
    fc.array(tie("value"), { maxLength: 2 }),
    fc.dictionary(fc.constantFrom("a", "0", "toString", "__proto__"), tie("value"), { maxKeys: 2 }),
  ),
}));

it("treats two values as equal exactly when they serialize to the same text", () => {
  fc.assert(
    fc.property(value, value, (left, right) => {
      expect(isSameJson(left, right)).toBe(toCanonicalJson(left) === toCanonicalJson(right));
    }),
    { seed: 1, numRuns: 5000 },
  );
});

it("ignores key order and undefined values, but not null", () => {
  expect(isSameJson({ a: 1, b: [{ c: 2 }] }, { b: [{ c: 2, d: undefined }], a: 1 })).toBe(true);
  expect(isSameJson({ a: 1 }, { a: 1, b: null })).toBe(false);
});
