import type { FileTree } from "../../schemas/file-tree.ts";
import type { Json } from "../../schemas/json.ts";
import { type ParseContext, readDocuments, type ScalarUse } from "../manifest/yaml/documents.ts";
import { writeYaml } from "../manifest/yaml/write.ts";

/**
 * Reads a YAML file that another program will read too, and replaces its variables in `files`. It keeps its bytes
 * if it has none, so that the result is what that program gives by itself.
 */
export function substituteInFile(files: FileTree, path: string, reading: ParseContext): Json[] {
  const data = files.get(path)?.data ?? new Uint8Array();
  // The programs do not all read UTF-16 or a byte order mark.
  const state = { isChanged: (data[0] ?? 0) >= 0xef };
  const substitute = (use: ScalarUse): Json | undefined => {
    const value = reading.substitute?.(use);
    state.isChanged ||= value !== undefined;
    return value;
  };
  const values = readDocuments(path, data, { ...reading, substitute }).map(({ value }) => value);
  if (state.isChanged) putYaml(files, path, values);
  return values;
}

export function putYaml(files: FileTree, path: string, values: unknown[]): void {
  files.set(path, { data: Buffer.from(writeYaml(values)), executable: false });
}
