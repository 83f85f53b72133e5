import { dataOf, isSecret, type KubeObject } from "../../schemas/external/object.ts";

/** Shorter texts, such as "1" or "yes", would blot out unrelated words and give the value away by doing so. */
const SHORTEST = 4;

/** Takes secret values out of messages, since an API server or a webhook may quote what it refuses. */
export class Redactor {
  readonly #values: string[] = [];
  #forms: string[] | undefined;

  addSecrets(values: string[]): void {
    for (const value of values) this.#values.push(value);
    this.#forms = undefined;
  }

  /** The same for every string in a value. */
  redactDeep<T>(value: T): T {
    if (typeof value === "string") return this.redact(value) as T;
    if (Array.isArray(value)) return value.map((item: unknown) => this.redactDeep(item)) as T;
    if (typeof value !== "object" || value === null) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, this.redactDeep(item)])) as T;
  }

  redact(message: string): string {
    return (this.#forms ??= this.#findForms()).reduce((text, form) => text.replaceAll(form, "***"), message);
  }

  #findForms(): string[] {
    const forms = this.#values
      .filter((value) => value.length >= SHORTEST)
      .flatMap((value) => [
        value,
        JSON.stringify(value).slice(1, -1),
        Buffer.from(value).toString("base64"),
        value.trim(),
        quotedAsGo(value),
      ]);
    return [...new Set(forms)]
      .filter((form) => form.length >= SHORTEST)
      .sort((left, right) => right.length - left.length);
  }
}

/** Also those that are no string, or no base64: the server refuses them, and quotes them. */
export function secretValuesIn(objects: KubeObject[]): string[] {
  return objects
    .filter(isSecret)
    .flatMap((secret) => [
      ...dataOf(secret).map(([, value]) => value),
      ...leavesOf([secret.data, secret.stringData]),
    ]);
}

/** Every string and number in a value. */
export function leavesOf(value: unknown): string[] {
  if (typeof value === "object" && value !== null) return Object.values(value).flatMap(leavesOf);
  return typeof value === "string" || typeof value === "number" || typeof value === "bigint"
    ? [String(value)]
    : [];
}

const GO_ESCAPES: Record<string, string> = {
  "\x07": "a",
  "\b": "b",
  "\f": "f",
  "\n": "n",
  "\r": "r",
  "\t": "t",
  "\v": "v",
  '"': '"',
  "\\": "\\",
};

function quotedAsGo(text: string): string {
  return text.replaceAll(/["\\\p{C}]|(?! )\p{Z}/gu, (character) => {
    const code = character.codePointAt(0) ?? 0;
    const [prefix, width] = code < 0x80 ? ["x", 2] : code < 0x10000 ? ["u", 4] : ["U", 8];
    return `\\${GO_ESCAPES[character] ?? prefix + code.toString(16).padStart(width, "0")}`;
  });
}
