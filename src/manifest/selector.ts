import { Failure } from "../base/failure.ts";

const KEY = String.raw`([\w./-]+)`;
const EXISTS = new RegExp(String.raw`^(!?)\s*${KEY}$`);
const EQUALS = new RegExp(String.raw`^${KEY}\s*(!=|==?)\s*([\w./-]*)$`);
const IN_SET = new RegExp(String.raw`^${KEY}\s+(in|notin)\s*\(([^()]*)\)$`);

type Labels = Record<string, string>;

/**
 * Parses a label selector as kubectl does: a comma-separated list of `a=b`, `a!=b`, `a`, `!a`, `a in (b, c)` and `a
 * notin (b)`.
 */
export function parseSelector(text: string): (labels: Labels | undefined) => boolean {
  const requirements = (text.match(/(?:[^,(]|\([^)]*\)?)+/g) ?? []).map((part) =>
    toRequirement(part.trim(), text),
  );
  return (labels) => requirements.every((matches) => matches(labels ?? {}));
}

function toRequirement(part: string, selector: string): (labels: Labels) => boolean {
  const [, negation, existsKey] = EXISTS.exec(part) ?? [];
  if (existsKey) return (labels) => Object.hasOwn(labels, existsKey) === !negation;
  const [, key, operator = "", values = ""] = EQUALS.exec(part) ?? IN_SET.exec(part) ?? [];
  if (!key)
    throw new Failure(
      "InvalidSpec",
      `"${selector}" is not a selector; write one such as app=cni,tier!=test`,
      {
        permanent: true,
      },
    );
  const listed = values.split(",").map((value) => value.trim());
  return (labels) => listed.some((value) => labels[key] === value) === !["!=", "notin"].includes(operator);
}
