import { Document, Scalar, visit } from "yaml";
import { escapeForYaml } from "../../base/json.ts";
import { resolvePlainScalar } from "./scalar.ts";

/** Writes the values as YAML documents that kubectl, YAML 1.1 and YAML 1.2 parsers all read back unchanged. */
export function writeYaml(values: readonly unknown[]): string {
  return values
    .map((value) => {
      const document = new Document(value, { aliasDuplicateObjects: false, compat: "yaml-1.1" });
      visit(document, {
        Scalar(_key, node) {
          if (typeof node.value === "string" && needsQuotes(node.value)) node.type = Scalar.QUOTE_DOUBLE;
        },
      });
      return escapeForYaml(document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }));
    })
    .join("---\n");
}

function needsQuotes(text: string): boolean {
  const blankEdge = text.includes("\n") && /^\s|\n[ \t]+\n*$/.test(text);
  return text === "<<" || blankEdge || escapeForYaml(text) !== text || resolvePlainScalar(text) !== text;
}
