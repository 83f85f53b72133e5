export interface Challenge {
  /** The scheme and the parameter names are in lower case. */
  scheme: string;
  parameters: Map<string, string>;
}

const ITEM = /[\s,]*([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/gy;

/** Parses a WWW-Authenticate header, which may hold several challenges and commas inside quotes (RFC 9110, 11.6.1). */
export function parseChallenges(header: string): Challenge[] {
  const challenges: Challenge[] = [];
  for (const [, name = "", quoted, bare] of header.matchAll(ITEM)) {
    const value = quoted?.replaceAll(/\\(.)/g, "$1") ?? bare;
    if (value === undefined) challenges.push({ scheme: name.toLowerCase(), parameters: new Map() });
    else challenges.at(-1)?.parameters.set(name.toLowerCase(), value);
  }
  return challenges;
}
