import type { FileTree } from "../../schemas/file-tree.ts";
import type { Problem } from "./problem.ts";

/** The bytes of white space, `---` and byte order marks, and the zero bytes of UTF-16. */
const BLANK_BYTES = new Set(Buffer.from("\0\t\n\r -\xEF\xBB\xBF\xFE\xFF", "latin1"));

/**
 * Warns about empty manifests. A failed `helm template … > generated.yaml` leaves an empty file, and the objects
 * that the file contained before would be pruned.
 */
export function findEmptyFiles(tree: FileTree, paths: string[]): Problem[] {
  const isChartValues = (path: string): boolean =>
    tree.has(path.replace(/values\.yaml$/, "Chart.yaml")) && path.endsWith("values.yaml");
  return paths
    .filter((path) => tree.get(path)?.data.every((byte) => BLANK_BYTES.has(byte)) && !isChartValues(path))
    .map((file) => ({
      severity: "warning",
      rule: "empty-file",
      file,
      message:
        "this manifest is empty, so any objects that it contained before will be pruned; check the command that writes it, or put a comment in it",
    }));
}
