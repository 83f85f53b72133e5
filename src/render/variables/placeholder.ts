/** Text in which placeholders stand between literal pieces. */
export type Template = (string | Placeholder)[];

export interface Placeholder {
  name: string;
  /** Empty for `${NAME}`, and "length" for `${#NAME}`. */
  operator: string;
  operands: Template[];
  /** As it was written. */
  source: string;
}

export class MalformedPlaceholder extends Error {}

export interface Dialect {
  /** Whether a name is a variable. Any other placeholder is text. */
  isVariable: (name: string) => boolean;
  /** Every `$$` is a `$`, as in clusterctl. Otherwise only one before a variable's placeholder is. */
  isStrict: boolean;
}

const MAX_NESTING = 16;
const HEAD = /\$\{(#|\s*)(\w*)/y;
const OPERATOR = /\s*(?=\})|:[-=?+]|=|\^\^?|,,?|##?|%%?|\/[/#%]?|:/y;
export const DEFAULT_OPERATORS = [":=", "=", ":-", ":?", ":+"];

/** Reads the placeholder forms that clusterctl accepts. */
export function parseTemplate(text: string, dialect: Dialect): Template {
  return new Parser(text, dialect).template("", 0);
}

class Parser {
  readonly #text: string;
  readonly #dialect: Dialect;
  #at = 0;

  constructor(text: string, dialect: Dialect) {
    this.#text = text;
    this.#dialect = dialect;
  }

  /** Reads up to one of the characters in `ends`, or to the end of the text. */
  template(ends: string, depth: number, hasEscapes = false): Template {
    const pieces: Template = [];
    let literal = "";
    let foreignDepth = 0;
    while (this.#at < this.#text.length) {
      if (depth === 0) {
        const dollar = this.#text.indexOf("$", this.#at);
        literal += this.#text.slice(this.#at, (this.#at = dollar < 0 ? this.#text.length : dollar));
      }
      const [character = "", next = ""] = this.#text.slice(this.#at, this.#at + 2).split("");
      if (character && foreignDepth === 0 && ends.includes(character)) break;
      if (character === "$" && next === "$" && (this.#dialect.isStrict || this.#isVariableAt(this.#at + 1))) {
        literal += "$";
        this.#at += 2;
      } else if (hasEscapes && character === "\\" && (next === "/" || next === "\\")) {
        literal += next;
        this.#at += 2;
      } else if (this.#isVariableAt(this.#at)) {
        pieces.push(literal, this.#placeholder(depth));
        literal = "";
      } else {
        // The brace that closes someone else's placeholder does not close ours.
        if (character === "$" && next === "{") foreignDepth++;
        if (character === "}" && foreignDepth > 0) foreignDepth--;
        literal += character;
        this.#at++;
      }
    }
    return [...pieces, literal].filter((piece) => piece !== "");
  }

  #match(pattern: RegExp, at: number): RegExpExecArray | null {
    pattern.lastIndex = at;
    return pattern.exec(this.#text);
  }

  #isVariableAt(at: number): boolean {
    const name = this.#match(HEAD, at)?.[2];
    return name !== undefined && (this.#dialect.isStrict || this.#dialect.isVariable(name));
  }

  #placeholder(depth: number): Placeholder {
    const start = this.#at;
    const [head = "", prefix = "", name = ""] = this.#match(HEAD, start) ?? [];
    const written = this.#match(OPERATOR, (this.#at += head.length))?.[0];
    const operator = written?.trim() ?? "";
    const isPadded = prefix !== "" && operator !== "";
    if (!name || written === undefined || isPadded || depth >= MAX_NESTING) throw this.#malformed(start);
    this.#at += written.length;

    const operands: Template[] = [];
    const separator = operator.startsWith("/") ? "/" : operator === ":" ? ":" : "";
    if (operator && !/^[\^,]/.test(operator))
      operands.push(this.template(`${separator}}`, depth + 1, separator === "/"));
    if (separator && this.#text[this.#at] === separator) {
      this.#at++;
      operands.push(this.template("}", depth + 1, separator === "/"));
    }
    if (this.#text[this.#at++] !== "}") throw this.#malformed(start);
    return {
      name,
      operator: prefix === "#" ? "length" : operator,
      operands,
      source: this.#text.slice(start, this.#at),
    };
  }

  #malformed(start: number): MalformedPlaceholder {
    const shown = /^[^}\n]{0,60}\}?/.exec(this.#text.slice(start, start + 62))?.[0] ?? "";
    return new MalformedPlaceholder(
      `the placeholder ${shown} is malformed; write \${NAME} or \${NAME:=default}, or $\${ for plain text`,
    );
  }
}
