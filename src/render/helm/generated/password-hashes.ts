import { isJsonObject, type Json } from "../../../../schemas/json.ts";
import type { GeneratedField } from "./detect.ts";

const BCRYPT = /^\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}$/;
/**
 * The bcrypt cost of Helm's `htpasswd` and `bcrypt`. A comparison takes about 0.1 s, and each higher cost doubles
 * that.
 */
const HELM_COST = "10";
const MAX_CANDIDATES = 16;

export function passwordsIn(values: Json[]): string[] {
  const collect = (value: Json | undefined, isPasswordKey: boolean): string[] => {
    if (Array.isArray(value)) return value.flatMap((item) => collect(item, isPasswordKey));
    if (isJsonObject(value))
      return Object.entries(value).flatMap(([key, item]) =>
        collect(item, /pass|pwd|secret|token/i.test(key)),
      );
    return isPasswordKey && value ? [String(value)] : [];
  };
  return [...new Set(collect(values, false))].slice(0, MAX_CANDIDATES);
}

/**
 * Returns the keys of the fields that contain salted hashes of passwords from the chart's values. These hashes must
 * change when the values change. The hash of a generated password must be preserved, like the password itself.
 */
export async function hashesOfGivenPasswords(
  fields: GeneratedField[],
  passwords: string[],
): Promise<string[]> {
  const samplesOf = ({ spans }: GeneratedField): string[] => spans.map(({ sample }) => sample);
  const values = fields.filter(({ isChecksum }) => !isChecksum);
  const hashes = values.filter((field) => samplesOf(field).every((sample) => BCRYPT.test(sample)));
  const hasGeneratedPassword = values
    .flatMap(samplesOf)
    .some((sample) => !BCRYPT.test(sample) && !sample.startsWith("-----BEGIN "));
  const keys: string[] = [];
  for (const field of hashes)
    if (!hasGeneratedPassword || (await allMatch(samplesOf(field), passwords))) keys.push(field.key);
  return keys;
}

async function allMatch(hashes: string[], passwords: string[]): Promise<boolean> {
  const { compare } = await import("bcryptjs");
  const isKnown = async (hash: string): Promise<boolean> => {
    if (hash.slice(4, 6) !== HELM_COST) return false;
    for (const password of passwords) if (await compare(password, hash)) return true;
    return false;
  };
  for (const hash of hashes) if (!(await isKnown(hash))) return false;
  return true;
}
