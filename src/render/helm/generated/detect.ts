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
  /** What stands there in the first sample. Gaps with the same one hold the same value. */
  sample: string;
}

/** A value in a rendered object that holds something which the chart makes up, such as a password. */
export interface GeneratedField {
  /** The same in a later version of the chart. */
  key: string;
  objectIndex: number;
  path: Step[];
  /** The gaps are in the decoded text. */
  encoding: "text" | "base64" | "json";
  /** Its samples do not line up, so all of it is one gap. */
  isWhole: boolean;
  /** Fixed text, such as `&host=`, that starts a line of its own, so that a gap does not swallow what follows. */
  marks: string[];
  /** It sums up other objects, so that pods restart when those change. */
  isChecksum: boolean;
  gaps: GeneratedSpan[];
}

const LINE = /-----BEGIN [^]*?-----END [^-]*-----|[^\n]+|\n/g;
const MARK = /[,&;] ?"?[A-Za-z_][\w.-]{0,60}"? ?[:=]/g;
const TIME_SO_FAR = /(\d{4}-\d\d-\d\d[T ])(\d\d:){0,2}$|(\d\d:){2}$/;
const DELIMITER = /[\s"':=@,;]/;

/** Compares renderings of the same input. */
export function findGenerated(objects: KubeObject[], samples: KubeObject[][]): GeneratedField[] {
  if (samples.length === 0) return [];
  if (samples.some((sample) => sample.length !== objects.length))
    throw shapeVaries("the number of its objects");
  return objects.flatMap((object, objectIndex) => {
    const versions = [object, ...samples.map((sample) => sample[objectIndex] as KubeObject)];
    const isNamedAtRandom = versions.some(({ metadata }) => metadata.name !== object.metadata.name);
    const name = isNamedAtRandom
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

function shapeVaries(what: string): Failure {
  return new Failure(
    "InvalidManifest",
    `${what} changes from one run of the chart to the next; give it values that settle this`,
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
  if (values.includes(undefined)) throw shapeVaries(key);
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
      // An item is known by its name, so that one which is added before it does not take its value.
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
): Pick<GeneratedField, "encoding" | "isWhole" | "marks" | "gaps"> {
  const isEncoded = (value: Json): boolean =>
    typeof value === "string" && (isSecretData || Buffer.from(value, "base64").includes("-----BEGIN "));
  const encoding = values.every(isEncoded)
    ? "base64"
    : values.every((value) => typeof value === "string")
      ? "text"
      : "json";
  const texts = values.map((value) => decode(value, encoding));
  const marksOfEach = texts.map((text) => new Set(text.match(MARK)));
  const marks = [...(marksOfEach[0] ?? [])].filter((mark) => marksOfEach.every((each) => each.has(mark)));
  const lines = texts.map((text) => linesOf(text, { isWhole: false, marks }));
  // Random bytes and JSON have no lines to speak of.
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
      marks,
      gaps: [{ line: 0, before: "", context: [], after: "", sample: texts[0] ?? "" }],
    };
  const [first = []] = lines;
  const gaps = first.map((_, line) =>
    spanIn(
      lines.map((each) => each[line] ?? ""),
      line,
    ),
  );
  return {
    encoding,
    isWhole,
    marks,
    gaps: gaps.flatMap((gap, line) =>
      gap ? { ...gap, context: blockAround(first, line, (index) => !gaps[index]) } : [],
    ),
  };
}

/** It reaches from one delimiter to another, so that chance agreement at its edges makes no difference. */
function spanIn(versions: string[], line: number): GeneratedSpan | undefined {
  const [first = ""] = versions;
  if (versions.every((version) => version === first)) return undefined;
  const room = first.startsWith("-----BEGIN ") ? 0 : Math.min(...versions.map(({ length }) => length));
  let [start, end] = [0, 0];
  for (let at = 0; at < room && versions.every((version) => version[at] === first[at]); at++)
    if (DELIMITER.test(first.charAt(at))) start = at + 1;
  for (let at = 1; at <= room - start && versions.every((version) => version.at(-at) === first.at(-at)); at++)
    if (/[\s"'@,;]/.test(first.at(-at) ?? "")) end = at;
  // Samples are taken within a minute, but the rest of a timestamp is not fixed either.
  start -= TIME_SO_FAR.exec(first.slice(Math.max(0, start - 20), start))?.[0].length ?? 0;
  return {
    line,
    context: [],
    before: first.slice(0, start),
    after: first.slice(first.length - end),
    sample: first.slice(start, first.length - end),
  };
}

function linesOf(text: string, { isWhole, marks }: Pick<GeneratedField, "isWhole" | "marks">): string[] {
  if (isWhole) return [text];
  const known = new Set(marks);
  return (text.match(LINE) ?? []).flatMap((line) => {
    const starts = [
      0,
      ...[...line.matchAll(MARK)]
        .filter((mark) => mark.index > 0 && known.has(mark[0]))
        .map(({ index }) => index),
    ];
    return starts.map((start, at) => line.slice(start, starts[at + 1]));
  });
}

function decode(value: Json, encoding: GeneratedField["encoding"]): string {
  if (encoding === "json" || typeof value !== "string") return toJson(value);
  return encoding === "base64" ? Buffer.from(value, "base64").toString("latin1") : value;
}

/** The value at the field's place in another form of its object. A list item is found by its name, if it has one. */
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

/** What each gap holds in another run's object, or in the live one. */
export function readSpans(
  field: GeneratedField,
  model: KubeObject,
  other: KubeObject | undefined,
): (string | undefined)[] {
  const { path, encoding, gaps } = field;
  const stored =
    isSecret(model) && path[0] === "stringData" && !other?.stringData
      ? textAt(other, "data", String(path[1]))
      : undefined;
  const value = stored === undefined ? valueIn(other, model, path) : Buffer.from(stored, "base64").toString();
  if (value === undefined) return [];
  const lines = linesOf(decode(value, encoding), field);
  const own = linesOf(decode(valueIn(model, model, path) ?? "", encoding), field);
  const gapLines = new Set(gaps.map(({ line }) => line));
  const cut = (text: string | undefined, { before, after }: GeneratedSpan): string | undefined =>
    text !== "\n" && text?.startsWith(before) && text.endsWith(after)
      ? text.slice(before.length, text.length - after.length) || undefined
      : undefined;
  if (lines.length === own.length && own.every((text, index) => gapLines.has(index) || lines[index] === text))
    return gaps.map((gap) => cut(lines[gap.line], gap));

  // The text around the gaps is another, so a line's number says nothing.
  const fixed = new Set(own.filter((_, index) => !gapLines.has(index)));
  const forms = [...new Map(gaps.map((gap) => [gap.before, gap])).values()].sort(
    (left, right) => right.before.length - left.before.length,
  );
  const fitting = lines.map((text) => (fixed.has(text) ? undefined : forms.find((gap) => cut(text, gap))));
  const present = fitting.flatMap((gap, line) =>
    gap
      ? {
          before: gap.before,
          context: blockAround(lines, line, (index) => !fitting[index]),
          value: cut(lines[line], gap),
        }
      : [],
  );
  return assignValues(field, present);
}

/** Which of these earlier values belongs in each gap. */
export function assignValues(
  { key, gaps }: GeneratedField,
  earlier: (SpanContext & { value: string | undefined })[],
): (string | undefined)[] {
  const matched = matchSpans(gaps, earlier);
  if (!matched)
    throw new Failure(
      "InvalidManifest",
      `the chart makes up several values in ${key}, and it cannot be told which of the present ones belongs where; give them as values`,
      { permanent: true },
    );
  return matched.map((entry) => entry?.value);
}

/** A copy of the object with these values in the field's gaps. */
export function fillSpans(field: GeneratedField, object: KubeObject, values: string[]): KubeObject {
  const { path, encoding, gaps } = field;
  const lines = linesOf(decode(valueIn(object, object, path) ?? "", encoding), field);
  for (const [index, { line, before, after }] of gaps.entries())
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
