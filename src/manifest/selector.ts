import { Failure } from "../base/failure.ts";

const KEY = String.raw`([\w./-]+)`;
const EXISTS = new RegExp(String.raw`^(!?)\s*${KEY}$`);
const EQUALS = new RegExp(String.raw`^${KEY}\s*(!=|==?)\s*([\w./-]*)$`);
const AMONG = new RegExp(String.raw`^${KEY}\s+(in|notin)\s*\(([^()]*)\)$`);

type Labels = Record<string, string>;

/** Reads a selector as kubectl does: `a=b`, `a!=b`, `a`, `!a`, `a in (b, c)` and `a notin (b)`, joined by commas. */
export function parseSelector(text: string): (labels: Labels | undefined) => boolean {
  const requirements = (text.match(/(?:[^,(]|\([^)]*\)?)+/g) ?? []).map((part) =>
    toRequirement(part.trim(), text),
  );
  return (labels) => requirements.every((holds) => holds(labels ?? {}));
}

function toRequirement(part: string, whole: string): (labels: Labels) => boolean {
  const [, negation, present] = EXISTS.exec(part) ?? [];
  if (present) return (labels) => Object.hasOwn(labels, present) === !negation;
  const [, key, operator = "", values = ""] = EQUALS.exec(part) ?? AMONG.exec(part) ?? [];
  if (!key)
    throw new Failure("InvalidSpec", `"${whole}" is not a selector; write one such as app=cni,tier!=test`, {
      permanent: true,
    });
  const listed = values.split(",").map((value) => value.trim());
  return (labels) => listed.some((value) => labels[key] === value) === !["!=", "notin"].includes(operator);
}
