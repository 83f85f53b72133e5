import { dataOf, isSecret, type KubeObject } from "../schemas/object.ts";

/** Shorter texts, such as "1" or "yes", would blot out unrelated words and give the value away by doing so. */
const SHORTEST = 4;

/** Takes secret values out of messages, since an API server or a webhook may quote what it refuses. */
export class Concealment {
  readonly #values: string[] = [];

  add(values: string[]): void {
    for (const value of values) this.#values.push(value);
  }

  applyTo(message: string): string {
    const forms = this.#values
      .filter((value) => value.length >= SHORTEST)
      .flatMap((value) => [
        value,
        JSON.stringify(value).slice(1, -1),
        Buffer.from(value).toString("base64"),
        value.trim(),
      ]);
    return [...new Set(forms)]
      .filter((form) => form.length >= SHORTEST)
      .sort((left, right) => right.length - left.length)
      .reduce((text, form) => text.replaceAll(form, "***"), message);
  }
}

export function secretValuesIn(objects: KubeObject[]): string[] {
  return objects.filter(isSecret).flatMap((secret) => dataOf(secret).map(([, value]) => value));
}
