import { BUILT_IN_VARIABLES } from "../../../schemas/stored/bundlefile.ts";

const SHELL_NAMES = new Set([
  "HOME",
  "PATH",
  "PWD",
  "USER",
  "HOSTNAME",
  "SHELL",
  "TMPDIR",
  "UID",
  "IFS",
  "LANG",
]);
const PLACEHOLDER = /(?<!\$)\$\{ *([A-Za-z_]\w*) *(?:[:=^,#%/][^}\n]{0,200})?\}/g;

/**
 * Returns the undeclared names in a scalar that look like variables. Scripts and dashboards have their own `${…}`
 * syntax, so a name counts only if it is a built-in, is similar to a declared name, or is in a value without
 * spaces.
 */
export function findUndeclared(text: string, declared: ReadonlySet<string>): string[] {
  const isBareValue = !/\s/.test(text.replaceAll(PLACEHOLDER, "")) && !/^[{[]/.test(text);
  const names = new Set(Array.from(text.matchAll(PLACEHOLDER), ([, name = ""]) => name));
  return [...names].filter(
    (name) =>
      !declared.has(name) &&
      (BUILT_IN_VARIABLES.includes(name) ||
        (isBareValue && !SHELL_NAMES.has(name)) ||
        nearestName(name, declared) !== undefined),
  );
}

/**
 * Returns a declared name that differs only in case or by one typo: a changed, added, missing or swapped character.
 */
export function nearestName(name: string, declared: Iterable<string>): string | undefined {
  const typed = name.toUpperCase();
  return [...declared].find((candidate) => {
    const meant = candidate.toUpperCase();
    if (typed === meant) return true;
    if (meant.length < 5 || Math.abs(meant.length - typed.length) > 1) return false;
    let same = 0;
    while (typed[same] === meant[same]) same++;
    const left = typed.slice(same);
    const right = meant.slice(same);
    const swapped = left.charAt(1) + left.charAt(0) + left.slice(2);
    return (
      left.slice(1) === right.slice(1) ||
      left.slice(1) === right ||
      left === right.slice(1) ||
      swapped === right
    );
  });
}
