// Finds the values that a chart generates, such as random passwords, certificates and timestamps, so that each
// cluster can keep its own. `findGenerated` compares several renderings and returns the spans of text that differ.
// `readSpans` reads those spans from another rendering or a live object, and `fillSpans` writes values into them.
// `match.ts` pairs spans with previous values if the text around them has changed.

import { isUtf8 } from "node:buffer";
import { idKey, idOf, isSecret, type KubeObject } from "../../../../schemas/external/object.ts";
import { isJsonObject, type Json } from "../../../../schemas/json.ts";
import { Failure } from "../../../base/failure.ts";
import { textAt, toJson } from "../../../base/json.ts";
import { blockAround, matchSpans, type SpanContext } from "./match.ts";

type Step = string | number;

/** The part of one line that differs from run to run. */
export interface GeneratedSpan extends SpanContext {
  line: number;
  after: string;
  /** The span's text in the first rendering. Spans with the same sample contain the same value. */
  sample: string;
}

/** A field of a rendered object that contains a generated value, such as a password. */
export interface GeneratedField {
  /** Identifies the field, also across versions of the chart. */
  key: string;
  objectIndex: number;
  path: Step[];
  /** How the field is encoded. The spans refer to the decoded text. */
  encoding: "text" | "base64" | "json";
  /** The samples cannot be compared line by line, so the whole field is one span. */
  isWhole: boolean;
  /** Fixed text, such as `&host=`, at which a line is split, so that a span does not include the text after it. */
  separators: string[];
  /** The field is a checksum of other objects, which makes pods restart when those objects change. */
  isChecksum: boolean;
  spans: GeneratedSpan[];
}

const LINE = /-----BEGIN [^]*?-----END [^-]*-----|[^\n]+|\n/g;
const SEPARATOR = /[,&;] ?"?[A-Za-z_][\w.-]{0,60}"? ?[:=]/g;
const TIMESTAMP_PREFIX = /(\d{4}-\d\d-\d\d[T ])(\d\d:){0,2}$|(\d\d:){2}$/;
const DELIMITER = /[\s"':=@,;]/;

/** Compares renderings of the same input and returns the fields that differ. */
export function findGenerated(objects: KubeObject[], samples: KubeObject[][]): GeneratedField[] {
  if (samples.length === 0) return [];
  if (samples.some((sample) => sample.length !== objects.length))
    throw unstableStructure("the number of objects");
  return objects.flatMap((object, objectIndex) => {
    const versions = [object, ...samples.map((sample) => sample[objectIndex] as KubeObject)];
    const hasRandomName = versions.some(({ metadata }) => metadata.name !== object.metadata.name);
    const name = hasRandomName
      ? (spanIn(
          versions.map(({ metadata }) => metadata.name.replaceAll("-", " ")),
          0,
        )?.before ?? "")
      : object.metadata.name;
    return differences(versions, [], `${idKey({ ...idOf(object), name })}:`).map(({ path, key, values }) => ({
      key,
      objectIndex,
      path,
      ...describeField(values, isSecret(object) && path[0] === "data"),
      isChecksum:
        path.includes("annotations") &&
        values.every((value) => typeof value === "string" && /^([0-9a-f]{40}|[0-9a-f]{64})$/.test(value)),
    }));
  });
}

function unstableStructure(what: string): Failure {
  return new Failure(
    "InvalidManifest",
    `${what} changes from one run of the chart to the next; set Helm values that make it constant`,
    { permanent: true },
  );
}

function differences(
  values: (Json | undefined)[],
  path: Step[],
  key: string,
): { path: Step[]; key: string; values: Json[] }[] {
  const [first] = values;
  if (values.every((value) => value === first)) return [];
  if (values.includes(undefined)) throw unstableStructure(key);
  if (values.every(isJsonObject)) {
    const names = new Set(values.flatMap((value) => Object.keys(value)));
    return [...names].flatMap((name) =>
      differences(
        values.map((value) => value[name]),
        [...path, name],
        `${key}/${name}`,
      ),
    );
  }
  if (
    Array.isArray(first) &&
    values.every((value) => Array.isArray(value) && value.length === first.length)
  ) {
    return first.flatMap((item, index) => {
      const items = values.map((value) => (value as Json[])[index]);
      // An item is identified by its name, so that a new item which is inserted before it does not get its value.
      const name = items.every((other) => textAt(other, "name") === textAt(item, "name"))
        ? textAt(item, "name")
        : undefined;
      return differences(items, [...path, index], `${key}/${name ?? index}`);
    });
  }
  return [{ path, key, values: values as Json[] }];
}

function describeField(
  values: Json[],
  isSecretData: boolean,
): Pick<GeneratedField, "encoding" | "isWhole" | "separators" | "spans"> {
  const isEncoded = (value: Json): boolean =>
    typeof value === "string" && (isSecretData || Buffer.from(value, "base64").includes("-----BEGIN "));
  const encoding = values.every(isEncoded)
    ? "base64"
    : values.every((value) => typeof value === "string")
      ? "text"
      : "json";
  const texts = values.map((value) => decode(value, encoding));
  const separatorSets = texts.map((text) => new Set(text.match(SEPARATOR)));
  const separators = [...(separatorSets[0] ?? [])].filter((separator) =>
    separatorSets.every((each) => each.has(separator)),
  );
  const lines = texts.map((text) => linesOf(text, { isWhole: false, separators }));
  // Random bytes and JSON values cannot be compared line by line.
  const isWhole =
    encoding === "json" ||
    lines.some((each) => each.length !== lines[0]?.length) ||
    texts.some(
      (text) => encoding === "base64" && /[^\t\n\r -~]/.test(text) && !isUtf8(Buffer.from(text, "latin1")),
    );
  if (isWhole)
    return {
      encoding,
      isWhole,
      separators,
      spans: [{ line: 0, before: "", context: [], after: "", sample: texts[0] ?? "" }],
    };
  const [first = []] = lines;
  const spans = first.map((_, line) =>
    spanIn(
      lines.map((each) => each[line] ?? ""),
      line,
    ),
  );
  return {
    encoding,
    isWhole,
    separators,
    spans: spans.flatMap((span, line) =>
      span ? { ...span, context: blockAround(first, line, (index) => !spans[index]) } : [],
    ),
  };
}

/**
 * Returns the part of a line that differs between the versions. The span extends from one delimiter to the next, so
 * that characters at its edges which are equal by chance do not shorten it.
 */
function spanIn(versions: string[], line: number): GeneratedSpan | undefined {
  const [first = ""] = versions;
  if (versions.every((version) => version === first)) return undefined;
  const maxLength = first.startsWith("-----BEGIN ") ? 0 : Math.min(...versions.map(({ length }) => length));
  let start = 0;
  let end = 0;
  for (let at = 0; at < maxLength && versions.every((version) => version[at] === first[at]); at++)
    if (DELIMITER.test(first.charAt(at))) start = at + 1;
  for (
    let at = 1;
    at <= maxLength - start && versions.every((version) => version.at(-at) === first.at(-at));
    at++
  )
    if (/[\s"'@,;]/.test(first.at(-at) ?? "")) end = at;
  // All samples are taken within a minute, so a timestamp's date and hour look fixed. Include them in the span.
  start -= TIMESTAMP_PREFIX.exec(first.slice(Math.max(0, start - 20), start))?.[0].length ?? 0;
  return {
    line,
    context: [],
    before: first.slice(0, start),
    after: first.slice(first.length - end),
    sample: first.slice(start, first.length - end),
  };
}

function linesOf(
  text: string,
  { isWhole, separators }: Pick<GeneratedField, "isWhole" | "separators">,
): string[] {
  if (isWhole) return [text];
  const known = new Set(separators);
  return (text.match(LINE) ?? []).flatMap((line) => {
    const starts = [
      0,
      ...[...line.matchAll(SEPARATOR)]
        .filter((separator) => separator.index > 0 && known.has(separator[0]))
        .map(({ index }) => index),
    ];
    return starts.map((start, at) => line.slice(start, starts[at + 1]));
  });
}

function decode(value: Json, encoding: GeneratedField["encoding"]): string {
  if (encoding === "json" || typeof value !== "string") return toJson(value);
  return encoding === "base64" ? Buffer.from(value, "base64").toString("latin1") : value;
}

/** Returns the value in `other` at a path of `model`. A list item is looked up by its name, if it has one. */
function valueIn(
  other: Json | undefined,
  model: Json | undefined,
  [step, ...rest]: Step[],
): Json | undefined {
  if (step === undefined) return other;
  if (typeof step === "string")
    return isJsonObject(other) && isJsonObject(model) ? valueIn(other[step], model[step], rest) : undefined;
  if (!Array.isArray(other) || !Array.isArray(model)) return undefined;
  const name = rest[0] === "name" ? undefined : textAt(model[step], "name");
  return valueIn(
    name === undefined ? other[step] : other.find((item) => textAt(item, "name") === name),
    model[step],
    rest,
  );
}

/** Returns the text of each span in `other`, which is the object from another rendering or the live object. */
export function readSpans(
  field: GeneratedField,
  model: KubeObject,
  other: KubeObject | undefined,
): (string | undefined)[] {
  const { path, encoding, spans } = field;
  const stored =
    isSecret(model) && path[0] === "stringData" && !other?.stringData
      ? textAt(other, "data", String(path[1]))
      : undefined;
  const value = stored === undefined ? valueIn(other, model, path) : Buffer.from(stored, "base64").toString();
  if (value === undefined) return [];
  const lines = linesOf(decode(value, encoding), field);
  const modelLines = linesOf(decode(valueIn(model, model, path) ?? "", encoding), field);
  const spanLines = new Set(spans.map(({ line }) => line));
  const extract = (text: string | undefined, { before, after }: GeneratedSpan): string | undefined =>
    text !== "\n" && text?.startsWith(before) && text.endsWith(after)
      ? text.slice(before.length, text.length - after.length) || undefined
      : undefined;
  if (
    lines.length === modelLines.length &&
    modelLines.every((text, index) => spanLines.has(index) || lines[index] === text)
  )
    return spans.map((span) => extract(lines[span.line], span));

  // The text around the spans has changed, so the spans cannot be found by line number.
  const fixed = new Set(modelLines.filter((_, index) => !spanLines.has(index)));
  const patterns = [...new Map(spans.map((span) => [span.before, span])).values()].sort(
    (left, right) => right.before.length - left.before.length,
  );
  const spanOfLine = lines.map((text) =>
    fixed.has(text) ? undefined : patterns.find((span) => extract(text, span)),
  );
  const found = spanOfLine.flatMap((span, line) =>
    span
      ? {
          before: span.before,
          context: blockAround(lines, line, (index) => !spanOfLine[index]),
          value: extract(lines[line], span),
        }
      : [],
  );
  return assignValues(field, found);
}

/** Returns the previous value that belongs in each span. Throws if that is ambiguous. */
export function assignValues(
  { key, spans }: GeneratedField,
  previous: (SpanContext & { value: string | undefined })[],
): (string | undefined)[] {
  const matched = matchSpans(spans, previous);
  if (!matched)
    throw new Failure(
      "InvalidManifest",
      `the chart generates several values in ${key}, and it is ambiguous which current value belongs where; set them in spec.helm.values`,
      { permanent: true },
    );
  return matched.map((entry) => entry?.value);
}

/** Returns a copy of the object with these values in the field's spans. */
export function fillSpans(field: GeneratedField, object: KubeObject, values: string[]): KubeObject {
  const { path, encoding, spans } = field;
  const lines = linesOf(decode(valueIn(object, object, path) ?? "", encoding), field);
  for (const [index, { line, before, after }] of spans.entries())
    lines[line] = before + (values[index] ?? "") + after;
  const text = lines.join("");
  const value =
    encoding === "json"
      ? (JSON.parse(text) as Json)
      : encoding === "base64"
        ? Buffer.from(text, "latin1").toString("base64")
        : text;
  const put = (into: Json | undefined, [step, ...rest]: Step[]): Json => {
    if (step === undefined) return value;
    if (Array.isArray(into)) return into.map((item, index) => (index === step ? put(item, rest) : item));
    return isJsonObject(into) ? { ...into, [step]: put(into[step], rest) } : value;
  };
  return put(object, path) as KubeObject;
}
