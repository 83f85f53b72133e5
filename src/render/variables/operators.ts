import { MalformedPlaceholder } from "./placeholder.ts";

/** Applies a clusterctl placeholder operator to a value that is set. The caller handles the default operators. */
export function applyOperator(operator: string, value: string, [first = "", second]: string[]): string {
  const replacement = second ?? "";
  const initial = (change: (letter: string) => string): string => value.replace(/^./su, change);
  switch (operator) {
    case "length":
      return String(Buffer.byteLength(value));
    case "^":
      return initial((letter) => letter.toUpperCase());
    case ",":
      return initial((letter) => letter.toLowerCase());
    case "^^":
      return value.toUpperCase();
    case ",,":
      return value.toLowerCase();
    case ":":
      return substring(value, first, second);
    case "#":
    case "##":
    case "%":
    case "%%":
      return strip(value, first, operator.startsWith("%"), operator.length === 2);
    case "/":
      return value.replace(first, () => replacement);
    case "//":
      return value.replaceAll(first, () => replacement);
    case "/#":
      return value.startsWith(first) ? replacement + value.slice(first.length) : value;
    case "/%":
      return value.endsWith(first) ? value.slice(0, value.length - first.length) + replacement : value;
    default:
      return value;
  }
}

function substring(value: string, offset: string, length: string | undefined): string {
  if (!/^\s*-?\d+$/.test(offset) || !/^\d+$/.test(length ?? "0")) {
    throw new MalformedPlaceholder(
      "a substring needs whole numbers, as in ${NAME:0:4}; for a default write ${NAME:=default}",
    );
  }
  return Array.from(value)
    .slice(Number(offset))
    .slice(0, length === undefined ? undefined : Number(length))
    .join("");
}

type GlobToken = "*" | ((character: string) => boolean);

function parseGlob(glob: string): GlobToken[] {
  return Array.from(
    glob.matchAll(/\[([!^]?)([^\]]{1,200})\]|\\?./gsu),
    ([token, negated, members]): GlobToken => {
      if (token === "*") return token;
      if (members === undefined)
        return (character) => token === "?" || character === token.replace(/^\\(?=.)/su, "");
      const ranges = [...members.matchAll(/(.)(?:-(.))?/gsu)];
      return (character) =>
        ranges.some(([, low = "", high = low]) => low <= character && character <= high) !== Boolean(negated);
    },
  );
}

/**
 * Removes the shortest or longest prefix or suffix that matches the glob. All possible positions in the glob are
 * tracked at the same time, so that no pattern can take exponential time.
 */
function strip(value: string, glob: string, fromEnd: boolean, longest: boolean): string {
  const inOrder = <T>(items: T[]): T[] => (fromEnd ? items.toReversed() : items);
  const characters = inOrder(Array.from(value));
  const tokens = inOrder(parseGlob(glob));
  let positions = new Set([0]);
  let matched = 0;
  for (let length = 0; positions.size > 0; length++) {
    for (const position of positions) if (tokens[position] === "*") positions.add(position + 1);
    if (positions.has(tokens.length)) matched = length;
    const character = characters[length];
    if (character === undefined || (positions.has(tokens.length) && !longest)) break;
    positions = new Set(
      [...positions].flatMap((position) => {
        const token = tokens[position];
        if (token === "*") return [position];
        return token?.(character) ? [position + 1] : [];
      }),
    );
  }
  return inOrder(characters.slice(matched)).join("");
}
