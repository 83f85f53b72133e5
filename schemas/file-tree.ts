export interface TreeFile {
  data: Uint8Array;
  executable: boolean;
}

/**
 * Maps each file's path, relative to the root and with forward slashes, to the file. Folders have no entries.
 */
export type FileTree = Map<string, TreeFile>;

/** A file or folder of the input that was excluded from the result. */
export interface SkippedFile {
  path: string;
  why: string;
}

/** Orders by UTF-16 code unit, which unlike `localeCompare` is the same on every machine. */
export function compareText(left: string, right: string): number {
  return left < right ? -1 : Number(left > right);
}

export function sortedFiles(tree: FileTree): [string, TreeFile][] {
  return [...tree].sort(([left], [right]) => compareText(left, right));
}

/** Returns the parent folders of a path, outermost first. */
export function parentsOf(path: string): string[] {
  return [...path.matchAll(/\//g)].map((slash) => path.slice(0, slash.index));
}
