import type { FileTree } from "../../schemas/file-tree.ts";
import type { Problem } from "./problem.ts";

/** White space and `---`, with the byte order marks and the zeros of any encoding that a manifest may have. */
const BLANK_BYTES = new Set(Buffer.from("\0\t\n\r -\xEF\xBB\xBF\xFE\xFF", "latin1"));

/** `helm template … > generated.yaml` leaves such a file when it fails, and the objects that were in it would be pruned. */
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
        "this manifest is empty, so any objects that it held before will be pruned; check the command that writes it, or put a comment in it",
    }));
}
