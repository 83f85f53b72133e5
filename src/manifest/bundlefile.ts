import { posix } from "node:path";
import { isScalar, LineCounter, parseDocument, visit } from "yaml";
import type { FileTree } from "../../schemas/file-tree.ts";
import { isJsonObject } from "../../schemas/json.ts";
import { BUNDLEFILE, Bundlefile } from "../../schemas/stored/bundlefile.ts";
import { messageOf } from "../base/failure.ts";
import { valueAt } from "../base/json.ts";
import { parseRange } from "../base/semver-range.ts";
import { collecting, type Problem, type SourceLocation } from "./problem.ts";
import { decodeText } from "./yaml/encoding.ts";
import { resolvePlainScalar } from "./yaml/scalar.ts";

const MAX_BYTES = 256 * 1024;

/** Normalizes a path inside a bundle: no leading `./` and no trailing slash. The root is the empty string. */
export function normalPath(path: string): string {
  return posix.normalize(`./${path}/`).replace(/^\.\//, "").replace(/\/$/, "");
}

export function isWithin(path: string, folder: string): boolean {
  return folder === "" || path === folder || path.startsWith(`${folder}/`);
}

/** Returns undefined if the bundle has no Bundlefile or if the file has errors. Errors are added to `problems`. */
export function readBundlefile(tree: FileTree, problems: Problem[]): Bundlefile | undefined {
  const report = (place: SourceLocation, message: string): void =>
    void problems.push({ severity: "error", rule: "bundlefile", ...place, message });
  const file = tree.get(BUNDLEFILE);
  const misnamed = [...tree.keys()].find(
    (path) => path !== BUNDLEFILE && /^bundlefile(\.(ya?ml|txt))?$/i.test(path),
  );
  if (misnamed && !file)
    report({ file: misnamed }, `this file is ignored because of its name; rename it to ${BUNDLEFILE}`);
  if (file && file.data.length > MAX_BYTES)
    report({ file: BUNDLEFILE }, "the Bundlefile is larger than 256 KiB; move long values into manifests");
  const text =
    file && file.data.length <= MAX_BYTES
      ? collecting(problems, () => decodeText(BUNDLEFILE, file.data))
      : undefined;
  if (text === undefined) return undefined;

  const problemCount = problems.length;
  const { value, placeOf } = parseSettings(text, report);
  const parsed = problems.length === problemCount ? Bundlefile.safeParse(value) : undefined;
  for (const issue of parsed?.error?.issues ?? []) {
    const path = [
      ...issue.path.map(String),
      ...(issue.code === "unrecognized_keys" ? issue.keys.slice(0, 1) : []),
    ];
    const message = issue.code === "invalid_key" ? issue.issues[0]?.message : issue.message;
    report(
      placeOf(path),
      `${path.join(".") || "the file"}: ${issue.code === "unrecognized_keys" ? "there is no such field; check its spelling" : (message ?? "")}`,
    );
  }
  const { kubernetes, parts = {} } = parsed?.data ?? {};
  if (kubernetes !== undefined && !parseKubernetesRange(kubernetes))
    report(placeOf(["kubernetes"]), 'kubernetes: write a range of versions, such as ">=1.31 <1.35"');
  for (const [name, { path }] of Object.entries(parts)) {
    const folder = normalPath(path);
    if (![...tree.keys()].some((candidate) => isWithin(candidate, folder))) {
      report(
        placeOf(["parts", name, "path"]),
        `the part "${name}" has no files at ${path}; fix the path, or check the ignore files`,
      );
    }
  }
  return problems.length === problemCount ? parsed?.data : undefined;
}

/** Parses the Bundlefile's `kubernetes` field with `parseRange`. Returns undefined if the text is not a range. */
export function parseKubernetesRange(text: string): ((version: string) => boolean) | undefined {
  // Published bundles may contain npm syntax that `parseRange` rejects. npm ignores build metadata, a prerelease
  // after a wildcard and a star after a number, and an empty alternative ("1.31 ||") matches every version.
  const alternatives = text
    .replaceAll(/\+[\w.-]+|(?<=[xX*]-0)[\w.-]+|(?<=\d)\*/g, "")
    .split("||")
    .map((alternative) => (/[^\s,]/.test(alternative) ? alternative : "*"));
  try {
    return text.trim() ? parseRange(alternatives.join("||"), "kubernetes") : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Parses every scalar as a string, so that `version: 1.10` stays "1.10". The exception is the default of a variable
 * whose type is not string.
 */
function parseSettings(
  text: string,
  report: (place: SourceLocation, message: string) => void,
): { value: unknown; placeOf: (path: string[]) => SourceLocation } {
  const lineCounter = new LineCounter();
  const document = parseDocument(text.replace(/\n---\s*$/, "\n"), {
    schema: "failsafe",
    merge: true,
    lineCounter,
    prettyErrors: false,
  });
  const placeAt = (offset: number): SourceLocation => ({
    file: BUNDLEFILE,
    line: lineCounter.linePos(offset).line,
    column: lineCounter.linePos(offset).col,
  });
  const placeOf = (path: string[]): SourceLocation => {
    const offset = (document.getIn(path, true) as { range?: number[] } | undefined)?.range?.[0];
    return offset !== undefined || path.length === 0 ? placeAt(offset ?? 0) : placeOf(path.slice(0, -1));
  };
  const [error] = document.errors;
  if (error) report(placeAt(error.pos[0]), `this is not valid YAML: ${error.message}`);

  const read = (resolve: (plain: string) => unknown): unknown => {
    const copy = document.clone();
    visit(copy, (key, node) => {
      if (key !== "key" && isScalar(node) && node.type === "PLAIN")
        node.value = resolve(node.value as string);
    });
    return copy.toJS();
  };
  try {
    const value = error ? {} : (read((plain) => (resolvePlainScalar(plain) === null ? null : plain)) ?? {});
    const variables = valueAt(value, "variables");
    const typed = error ? {} : read(resolvePlainScalar);
    for (const [name, variable] of Object.entries(isJsonObject(variables) ? variables : {})) {
      if (!isJsonObject(variable)) continue;
      if (variable.default === null) delete variable.default;
      else if ("default" in variable && (variable.type ?? "string") !== "string")
        variable.default = valueAt(typed, "variables", name, "default");
    }
    return {
      value: isJsonObject(value)
        ? Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null))
        : value,
      placeOf,
    };
  } catch (thrown) {
    report({ file: BUNDLEFILE }, `this is not valid YAML: ${messageOf(thrown)}`);
    return { value: {}, placeOf };
  }
}
