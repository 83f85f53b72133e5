export type ScalarValue = null | boolean | number | bigint | string;

const WORDS = new Map<string, ScalarValue>([
  ...spellings("", "~", "null", "Null", "NULL").as(null),
  ...spellings("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON").as(true),
  ...spellings("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF").as(false),
  ...spellings(".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF").as(Infinity),
  ...spellings("-.inf", "-.Inf", "-.INF").as(-Infinity),
  ...spellings(".nan", ".NaN", ".NAN").as(NaN),
]);

function spellings(...words: string[]): { as: (value: ScalarValue) => [string, ScalarValue][] } {
  return { as: (value) => words.map((word) => [word, value]) };
}

const INTEGER = /^([-+]?)(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|0[0-7]*|[1-9][0-9]*)$/;
const FLOAT = /^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$/;
const FRACTION = /^\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?$/;
const INT64_END = 2n ** 63n;

/**
 * Resolves an unquoted scalar as kubectl does, which follows neither YAML 1.1 nor YAML 1.2: `yes` is true, `0644`
 * and `0o644` are 420, `1_000` and `1e3` are 1000, and dates and `22:22` stay strings.
 */
export function resolvePlainScalar(text: string): ScalarValue {
  const word = WORDS.get(text);
  if (word !== undefined) return word;
  if (!/^[-+0-9]/.test(text) && !FRACTION.test(text)) return text;

  const digits = text.replaceAll("_", "");
  const integer = toInteger(digits);
  if (integer !== undefined) return integer;
  const float = FLOAT.test(digits) ? Number(digits) : NaN;
  // Adding zero turns -0 into 0.
  return Number.isFinite(float) ? float + 0 : text;
}

function toInteger(digits: string): number | bigint | undefined {
  // kubectl's parser also accepts a sign after the prefix of a binary number, as in `0b-1`.
  const match = INTEGER.exec(digits.replace(/^0b([-+])/, "$10b"));
  if (!match || digits.length > 1000) return undefined;
  const [, sign, magnitude = ""] = match;
  const value = BigInt(magnitude.replace(/^0(?=[0-7])/, "0o")) * (sign === "-" ? -1n : 1n);
  if (value < -INT64_END || value >= (sign ? INT64_END : 2n * INT64_END)) return undefined;
  return Number.isSafeInteger(Number(value)) || value >= INT64_END ? Number(value) : value;
}

/** Converts a value to a mapping key. As in kubectl, floating-point numbers are rounded to 32 bits. */
export function toKey(value: Exclude<ScalarValue, null>, source: string): string {
  if (typeof value !== "number" || toInteger(source.replaceAll("_", "")) !== undefined) return String(value);
  const single = Math.fround(value);
  if (!Number.isFinite(single)) return Number.isNaN(single) ? ".nan" : `${single < 0 ? "-" : ""}.inf`;
  let decimals = 0;
  while (Math.fround(Number(single.toExponential(decimals))) !== single) decimals++;
  const [mantissa = "", exponent = ""] = single.toExponential(decimals).split("e");
  if (Number(exponent) >= -4 && Number(exponent) < 6) return String(Number(`${mantissa}e${exponent}`));
  return `${mantissa}e${exponent.replace(/^([-+])(\d)$/, "$10$2")}`;
}
