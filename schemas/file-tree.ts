export interface TreeFile {
  data: Uint8Array;
  executable: boolean;
}

/** Files by their path from the root, with forward slashes. Folders exist only through the files in them. */
export type FileTree = Map<string, TreeFile>;

/** Something that was in the input and is not in the result. */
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

/** The folders above a path, outermost first. */
export function parentsOf(path: string): string[] {
  return [...path.matchAll(/\//g)].map((slash) => path.slice(0, slash.index));
}
