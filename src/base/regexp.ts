import { RE2JS } from "re2js";
import { Failure, messageOf } from "./failure.ts";

/** Compiles a user's regular expression in RE2 syntax, as Flux and cosign do. Matching takes linear time. */
export function compilePattern(source: string, what: string): (text: string) => boolean {
  try {
    const pattern = RE2JS.compile(source);
    return (text) => pattern.matcher(text).find();
  } catch (error) {
    throw new Failure(
      "InvalidSpec",
      `${what} is not a valid regular expression (${messageOf(error)}); write it in RE2 syntax`,
      { permanent: true },
    );
  }
}
