import type { FileTree } from "../../schemas/file-tree.ts";
import type { Json } from "../../schemas/json.ts";
import { type ParseContext, readDocuments, type ScalarUse } from "../manifest/yaml/documents.ts";
import { writeYaml } from "../manifest/yaml/write.ts";

/**
 * Replaces the variables in a YAML file that helm or kustomize will read, updates it in `files`, and returns its
 * documents. A file without variables keeps its bytes, so that the result is the same as running the program
 * directly.
 */
export function substituteInFile(files: FileTree, path: string, context: ParseContext): Json[] {
  const data = files.get(path)?.data ?? new Uint8Array();
  // A file that starts with a byte order mark is rewritten too, because not every program can read a mark or
  // UTF-16.
  const state = { isChanged: (data[0] ?? 0) >= 0xef };
  const substitute = (use: ScalarUse): Json | undefined => {
    const value = context.substitute?.(use);
    state.isChanged ||= value !== undefined;
    return value;
  };
  const values = readDocuments(path, data, { ...context, substitute }).map(({ value }) => value);
  if (state.isChanged) putYaml(files, path, values);
  return values;
}

export function putYaml(files: FileTree, path: string, values: unknown[]): void {
  files.set(path, { data: Buffer.from(writeYaml(values)), executable: false });
}
