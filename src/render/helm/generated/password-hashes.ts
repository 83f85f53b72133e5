import { isJsonObject, type Json } from "../../../../schemas/json.ts";
import type { GeneratedField } from "./detect.ts";

const BCRYPT = /^\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}$/;
/** What Helm's `htpasswd` and `bcrypt` use. A comparison takes about 0.1 s, and twice that for each step up. */
const HELM_COST = "10";
const MAX_CANDIDATES = 16;

export function passwordsIn(values: Json[]): string[] {
  const within = (value: Json | undefined, isTelling: boolean): string[] => {
    if (Array.isArray(value)) return value.flatMap((item) => within(item, isTelling));
    if (isJsonObject(value))
      return Object.entries(value).flatMap(([key, item]) => within(item, /pass|pwd|secret|token/i.test(key)));
    return isTelling && value ? [String(value)] : [];
  };
  return [...new Set(within(values, false))].slice(0, MAX_CANDIDATES);
}

/** The keys of the fields that hold salted hashes of given passwords, and so must follow them. One of a made-up password must stay, as that does. */
export async function hashesOfGivenPasswords(
  fields: GeneratedField[],
  passwords: string[],
): Promise<string[]> {
  const samplesOf = ({ gaps }: GeneratedField): string[] => gaps.map(({ sample }) => sample);
  const values = fields.filter(({ isChecksum }) => !isChecksum);
  const hashes = values.filter((field) => samplesOf(field).every((sample) => BCRYPT.test(sample)));
  const hasMadeUpPassword = values
    .flatMap(samplesOf)
    .some((sample) => !BCRYPT.test(sample) && !sample.startsWith("-----BEGIN "));
  const keys: string[] = [];
  for (const field of hashes)
    if (!hasMadeUpPassword || (await areAllOf(samplesOf(field), passwords))) keys.push(field.key);
  return keys;
}

async function areAllOf(hashes: string[], passwords: string[]): Promise<boolean> {
  const { compare } = await import("bcryptjs");
  const isKnown = async (hash: string): Promise<boolean> => {
    if (hash.slice(4, 6) !== HELM_COST) return false;
    for (const password of passwords) if (await compare(password, hash)) return true;
    return false;
  };
  for (const hash of hashes) if (!(await isKnown(hash))) return false;
  return true;
}
