import { cpSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { ROOT } from "../bed/programs.ts";

/** The project as a build would be given it: nothing installed, nothing built. */
export function freshCopy(bed) {
  const ignored = readFileSync(join(ROOT, ".dockerignore"), "utf8").split("\n").filter(Boolean);
  const folder = bed.folder("checkout");
  cpSync(ROOT, folder, { recursive: true, filter: (path) => !ignored.includes(relative(ROOT, path)) });
  return folder;
}
