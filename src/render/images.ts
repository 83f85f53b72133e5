import type { KubeObject } from "../../schemas/external/object.ts";
import { compareText } from "../../schemas/file-tree.ts";
import { isJsonObject, type Json } from "../../schemas/json.ts";
import { textAt } from "../base/json.ts";
import { describeBuild } from "../manifest/classify.ts";
import type { ParsedBundle } from "./load.ts";

const IMAGE = /^[a-zA-Z0-9][\w.:-]*(\/[\w.-]+)*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?$/;
export const WITHOUT_IMAGES = ["CustomResourceDefinition", "ConfigMap", "Secret"];

export interface ImageList {
  images: string[];
  /** Names that are not in `images` because they are not whole or not valid. */
  unresolved: string[];
  /** Other reasons why the list may be short. */
  warnings: string[];
}

/** The container images that a bundle names, as they are written. */
export function listImages({ bundlefile, objects, unbuiltObjects, builds }: ParsedBundle): ImageList {
  const named: string[] = [];
  for (const { object } of [...objects, ...unbuiltObjects])
    renameImages(object, (image) => (named.push(image), image));
  const all = [...new Set([...named, ...(bundlefile?.images ?? [])])].sort(compareText);
  return {
    images: all.filter((image) => IMAGE.test(image)),
    unresolved: all
      .filter((image) => !IMAGE.test(image))
      .map(
        (image) =>
          `the image "${image}" is ${image.includes("${") ? "not settled; declare or --set its variables" : "not a valid name"}`,
      ),
    warnings: builds.map(
      (build) =>
        `${describeBuild(build)} is not built, so its images may be missing; list them under images in the Bundlefile`,
    ),
  };
}

/** A copy of the object with each image renamed. Listing and mirroring share it, so that they find the same ones. */
function renameImages(object: KubeObject, rename: (image: string) => string): KubeObject {
  // Outside a container, only what has a tag, a digest or a placeholder is taken for an image.
  const ifLikely = (text: string): string =>
    text.includes("${") || (IMAGE.test(text) && /[:@][^/]*$/.test(text)) ? rename(text) : text;

  function visit(value: Json | undefined, path: string[], holder: Json): Json | undefined {
    if (Array.isArray(value)) return value.map((item) => visit(item, path, holder) ?? null);
    if (isJsonObject(value))
      return Object.fromEntries(
        Object.entries(value).map(([key, child]) => [key, visit(child, [key, ...path.slice(0, 2)], value)]),
      );
    if (typeof value !== "string" || value === "") return value;
    const [field, parent = "", grandparent] = path;
    if (field === "image")
      return /^(init|ephemeral)?containers$/i.test(parent) ? rename(value) : ifLikely(value);
    if (field === "reference" && parent === "image" && grandparent === "volumes") return rename(value);
    // Operators are also told of their operands' images through the environment and arguments.
    if (field === "value" && parent === "env" && /(^|_)IMAGE(_|$)/.test(textAt(holder, "name") ?? ""))
      return ifLikely(value);
    const [, flag, image] =
      field === "args" || field === "command" ? (/^(--?(?=[\w-]*image)[\w-]+=)(.+)$/i.exec(value) ?? []) : [];
    return flag && image ? flag + ifLikely(image) : value;
  }
  return WITHOUT_IMAGES.includes(object.kind) ? object : (visit(object, [], null) as KubeObject);
}

export function withMirroredImages(object: KubeObject, mirrors: ImageMirror[]): KubeObject {
  return mirrors.length === 0
    ? object
    : renameImages(object, (image) => mirroredImage(image, mirrors) ?? image);
}

/** An image's name as a container runtime completes it: `nginx` is `docker.io/library/nginx:latest`. */
export function fullImageName(image: string): string {
  const [first = "", ...rest] = image.split("/");
  const hasHost = rest.length > 0 && (/[.:]/.test(first) || first === "localhost");
  const full = (hasHost ? image : `docker.io/${image}`)
    .replace(/^(index\.)?docker\.io\/([^/]+)$/, "docker.io/library/$2")
    .replace(/^index\.docker\.io\//, "docker.io/");
  return /[:@][^/]*$/.test(full) ? full : `${full}:latest`;
}

export interface ImageMirror {
  /** A registry, or a registry and the start of a repository. */
  from: string;
  to: string;
}

/** The image under the mirror with the longest `from` that fits whole segments of its name; undefined if none does. */
export function mirroredImage(image: string, mirrors: ImageMirror[]): string | undefined {
  const full = fullImageName(image);
  const [mirror] = mirrors
    .map(({ from, to }) => ({ from: from.replace(/\/+$/, ""), to: to.replace(/\/+$/, "") }))
    .filter(
      ({ from }) =>
        full.startsWith(from) && (from.includes("/") ? /^[/:@]/ : /^\//).test(full.slice(from.length)),
    )
    .sort((left, right) => right.from.length - left.from.length);
  return mirror && mirror.to + full.slice(mirror.from.length);
}
