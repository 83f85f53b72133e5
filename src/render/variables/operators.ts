import { MalformedPlaceholder } from "./placeholder.ts";

/** Applies one of clusterctl's operators, other than a default, to a value that is set. */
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

/** Tracks every place in the glob at once, so that no pattern can take exponential time. */
function strip(value: string, glob: string, fromEnd: boolean, longest: boolean): string {
  const inOrder = <T>(items: T[]): T[] => (fromEnd ? items.toReversed() : items);
  const [characters, tokens] = [inOrder(Array.from(value)), inOrder(parseGlob(glob))];
  let places = new Set([0]);
  let matched = 0;
  for (let length = 0; places.size > 0; length++) {
    for (const place of places) if (tokens[place] === "*") places.add(place + 1);
    if (places.has(tokens.length)) matched = length;
    const character = characters[length];
    if (character === undefined || (places.has(tokens.length) && !longest)) break;
    places = new Set(
      [...places].flatMap((place) => {
        const token = tokens[place];
        if (token === "*") return [place];
        return token?.(character) ? [place + 1] : [];
      }),
    );
  }
  return inOrder(characters.slice(matched)).join("");
}
