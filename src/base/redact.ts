import { dataOf, isSecret, type KubeObject } from "../../schemas/external/object.ts";

/** Shorter values, such as "1" or "yes", are not redacted. They would mask unrelated words, which reveals the value. */
const MIN_SECRET_LENGTH = 4;

/** Removes secret values from messages, because an API server or a webhook may quote a value that it rejects. */
export class Redactor {
  readonly #values: string[] = [];
  #forms: string[] | undefined;

  addSecrets(values: string[]): void {
    for (const value of values) this.#values.push(value);
    this.#forms = undefined;
  }

  /** Redacts every string in a value, at any depth. */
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
      .filter((value) => value.length >= MIN_SECRET_LENGTH)
      .flatMap((value) => [
        value,
        JSON.stringify(value).slice(1, -1),
        Buffer.from(value).toString("base64"),
        value.trim(),
        quotedAsGo(value),
      ]);
    return [...new Set(forms)]
      .filter((form) => form.length >= MIN_SECRET_LENGTH)
      .sort((left, right) => right.length - left.length);
  }
}

/**
 * Returns the values of all Secrets. This includes values that are not strings or not valid base64, because the API
 * server quotes them when it rejects them.
 */
export function secretValuesIn(objects: KubeObject[]): string[] {
  return objects
    .filter(isSecret)
    .flatMap((secret) => [
      ...dataOf(secret).map(([, value]) => value),
      ...leavesOf([secret.data, secret.stringData]),
    ]);
}

/** Returns every string and number in a value, at any depth. */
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
