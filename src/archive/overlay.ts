import type { FileTree, SkippedFile } from "../../schemas/file-tree.ts";
import type { Limits } from "../../schemas/limits.ts";
import { checkLimit } from "../base/limits.ts";
import { pathProblem, unsafeEntry } from "./entry-path.ts";

export type Leaf =
  { kind: "file"; data: Uint8Array; size: number; executable: boolean } | { kind: "symlink"; target: string };

interface Folder {
  kind: "folder";
  parent: Folder | undefined;
  children: Map<string, Leaf | Folder>;
}

const MAX_LINK_HOPS = 40;

/** A file system in memory into which layers are merged. Links become copies, so no link is written to disk. */
export class Overlay {
  readonly #root: Folder = { kind: "folder", parent: undefined, children: new Map() };
  readonly #limits: Limits;
  readonly #mayReplace: boolean;
  #folders = 0;

  /** If `mayReplace` is true, an entry replaces a previous entry with the same path. Otherwise that is an error. */
  constructor(limits: Limits, mayReplace: boolean) {
    this.#limits = limits;
    this.#mayReplace = mayReplace;
  }

  addFolder(path: string): void {
    this.#makeFolders(path ? path.split("/") : [], path);
  }

  add(path: string, leaf: Leaf): void {
    const names = path.split("/");
    const name = names.pop();
    if (!name) throw unsafeEntry(path, "is a file with no name");
    const { children } = this.#makeFolders(names, path);
    const existing = children.get(name);
    if (existing && !this.#mayReplace) {
      throw unsafeEntry(path, existing.kind === "folder" ? "is both a file and a folder" : "appears twice");
    }
    children.set(name, leaf);
  }

  addHardLink(path: string, target: string): void {
    const node = this.#find(target);
    if (!node || node.kind === "folder")
      throw unsafeEntry(path, "is a hard link to a file that is not in the archive");
    this.add(path, node);
  }

  /** Removes one name from a folder. Without a name, removes everything in the folder. */
  whiteOut(folderPath: string, name: string | undefined): void {
    const folder = this.#find(folderPath);
    if (folder?.kind !== "folder") return;
    if (name === undefined) folder.children.clear();
    else folder.children.delete(name);
  }

  /**
   * Resolves links and returns the files. The limits are checked again, because a few links can expand to many files.
   */
  flatten(): { tree: FileTree; leftOut: SkippedFile[] } {
    const tree: FileTree = new Map();
    const leftOut: SkippedFile[] = [];
    let bytes = 0;
    let folders = 0;
    const walk = (folder: Folder, prefix: string, above: Set<Folder>): void => {
      for (const [name, child] of folder.children) {
        const path = prefix + name;
        const problem = pathProblem(path);
        if (problem) throw unsafeEntry(path, problem);
        const node = child.kind === "symlink" ? this.#follow(folder, child.target, path, { hops: 0 }) : child;
        if (node?.kind === "file") {
          tree.set(path, { data: node.data, executable: node.executable });
          bytes += node.size;
          checkLimit(this.#limits, "unpacked", bytes, "the archive");
        } else if (node && !above.has(node)) {
          folders++;
          walk(node, `${path}/`, above.add(node));
          above.delete(node);
        } else {
          leftOut.push({
            path,
            why: node ? "is a link to a folder above itself" : "is a link to nothing in the artifact",
          });
        }
        checkLimit(this.#limits, "files", Math.max(tree.size + leftOut.length, folders), "the archive");
      }
    };
    walk(this.#root, "", new Set([this.#root]));
    return { tree, leftOut };
  }

  /** Resolves a symbolic link. An absolute target starts at the artifact's root, as it would in a container. */
  #follow(
    from: Folder,
    target: string,
    link: string,
    walk: { hops: number },
  ): Exclude<Leaf | Folder, { kind: "symlink" }> | undefined {
    walk.hops++;
    if (walk.hops > MAX_LINK_HOPS) return undefined;
    let node: Leaf | Folder | undefined = target.startsWith("/") ? this.#root : from;
    for (const name of target.split("/").filter((segment) => segment !== "" && segment !== ".")) {
      if (node?.kind !== "folder") return undefined;
      const folder: Folder = node;
      if (name === ".." && !folder.parent) throw unsafeEntry(link, "is a link that leaves the folder");
      node = name === ".." ? folder.parent : folder.children.get(name);
      if (node?.kind === "symlink") node = this.#follow(folder, node.target, link, walk);
    }
    return node;
  }

  #find(path: string): Leaf | Folder | undefined {
    let node: Leaf | Folder | undefined = this.#root;
    for (const name of path ? path.split("/") : [])
      node = node?.kind === "folder" ? node.children.get(name) : undefined;
    return node;
  }

  /** Creates the folders of a path. A file or link at that place is replaced, so nothing is written through a link. */
  #makeFolders(names: string[], path: string): Folder {
    let folder = this.#root;
    for (const name of names) {
      let child = folder.children.get(name);
      if (child?.kind !== "folder") {
        if (child && !this.#mayReplace)
          throw unsafeEntry(path, "is inside a path that is both a file and a folder");
        this.#folders++;
        checkLimit(this.#limits, "files", this.#folders, "the archive");
        child = { kind: "folder", parent: folder, children: new Map() };
        folder.children.set(name, child);
      }
      folder = child;
    }
    return folder;
  }
}
