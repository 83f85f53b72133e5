/** A parsed string: a sequence of literal text and placeholders. */
export type Template = (string | Placeholder)[];

export interface Placeholder {
  name: string;
  /** Empty for `${NAME}`, and "length" for `${#NAME}`. */
  operator: string;
  operands: Template[];
  /** The placeholder's original text. */
  source: string;
}

export class MalformedPlaceholder extends Error {}

export interface Dialect {
  /** Whether a name is a variable. A placeholder with any other name is literal text. */
  isVariable: (name: string) => boolean;
  /**
   * If true, every placeholder is a variable and every `$$` means `$`, as in clusterctl. If false, `$$` means `$`
   * only at the start of a variable's placeholder.
   */
  isStrict: boolean;
}

const MAX_NESTING = 16;
const HEAD = /\$\{(#|\s*)(\w*)/y;
const OPERATOR = /\s*(?=\})|:[-=?+]|=|\^\^?|,,?|##?|%%?|\/[/#%]?|:/y;
export const DEFAULT_OPERATORS = [":=", "=", ":-", ":?", ":+"];

/** Parses the placeholder forms that clusterctl accepts. */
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
    let literalBraceDepth = 0;
    while (this.#at < this.#text.length) {
      if (depth === 0) {
        const dollar = this.#text.indexOf("$", this.#at);
        const end = dollar < 0 ? this.#text.length : dollar;
        literal += this.#text.slice(this.#at, end);
        this.#at = end;
      }
      const [character = "", next = ""] = this.#text.slice(this.#at, this.#at + 2).split("");
      if (character && literalBraceDepth === 0 && ends.includes(character)) break;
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
        // The closing brace of a nested `${…}` that is not a variable must not close the enclosing placeholder.
        if (character === "$" && next === "{") literalBraceDepth++;
        if (character === "}" && literalBraceDepth > 0) literalBraceDepth--;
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
    this.#at += head.length;
    const written = this.#match(OPERATOR, this.#at)?.[0];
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
    if (this.#text[this.#at] !== "}") throw this.#malformed(start);
    this.#at++;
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
