import type { KubeObject } from "../../schemas/external/object.ts";
import { compareText } from "../../schemas/file-tree.ts";
import { isJsonObject, type Json } from "../../schemas/json.ts";
import { textAt } from "../base/json.ts";
import { describeBuild } from "../manifest/classify.ts";
import type { ParsedBundle } from "./load.ts";

const IMAGE = /^[a-zA-Z0-9][\w.:-]*(\/[\w.-]+)*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?$/;
/** The kinds that are not searched for images. */
export const WITHOUT_IMAGES = ["CustomResourceDefinition", "ConfigMap", "Secret"];

export interface ImageList {
  images: string[];
  /** Messages about names that are not in `images`, because they contain a placeholder or are invalid. */
  unresolved: string[];
  /** Other reasons why the list may be incomplete. */
  warnings: string[];
}

/** Lists the container images that a bundle refers to, exactly as they are written. */
export function listImages({ bundlefile, objects, unbuiltObjects, builds }: ParsedBundle): ImageList {
  const named: string[] = [];
  for (const { object } of [...objects, ...unbuiltObjects])
    renameImages(object, (image) => {
      named.push(image);
      return image;
    });
  const all = [...new Set([...named, ...(bundlefile?.images ?? [])])].sort(compareText);
  return {
    images: all.filter((image) => IMAGE.test(image)),
    unresolved: all
      .filter((image) => !IMAGE.test(image))
      .map(
        (image) =>
          `the image "${image}" is ${image.includes("${") ? "incomplete; declare its variables, or set them with --set" : "not a valid name"}`,
      ),
    warnings: builds.map(
      (build) =>
        `${describeBuild(build)} is not built, so its images may be missing; list them under images in the Bundlefile`,
    ),
  };
}

/**
 * Returns a copy of the object with each image renamed. Listing and mirroring both use it, so they find the same
 * images.
 */
function renameImages(object: KubeObject, rename: (image: string) => string): KubeObject {
  // Outside a container, a string counts as an image only if it has a tag, a digest or a placeholder.
  const renameIfImage = (text: string): string =>
    text.includes("${") || (IMAGE.test(text) && /[:@][^/]*$/.test(text)) ? rename(text) : text;

  function visit(value: Json | undefined, path: string[], owner: Json): Json | undefined {
    if (Array.isArray(value)) return value.map((item) => visit(item, path, owner) ?? null);
    if (isJsonObject(value))
      return Object.fromEntries(
        Object.entries(value).map(([key, child]) => [key, visit(child, [key, ...path.slice(0, 2)], value)]),
      );
    if (typeof value !== "string" || value === "") return value;
    const [field, parent = "", grandparent] = path;
    if (field === "image")
      return /^(init|ephemeral)?containers$/i.test(parent) ? rename(value) : renameIfImage(value);
    if (field === "reference" && parent === "image" && grandparent === "volumes") return rename(value);
    // Operators often get the images that they deploy from environment variables and arguments.
    if (field === "value" && parent === "env" && /(^|_)IMAGE(_|$)/.test(textAt(owner, "name") ?? ""))
      return renameIfImage(value);
    const [, flag, image] =
      field === "args" || field === "command" ? (/^(--?(?=[\w-]*image)[\w-]+=)(.+)$/i.exec(value) ?? []) : [];
    return flag && image ? flag + renameIfImage(image) : value;
  }
  return WITHOUT_IMAGES.includes(object.kind) ? object : (visit(object, [], null) as KubeObject);
}

export function withMirroredImages(object: KubeObject, mirrors: ImageMirror[]): KubeObject {
  return mirrors.length === 0
    ? object
    : renameImages(object, (image) => mirroredImage(image, mirrors) ?? image);
}

/** Expands an image name as a container runtime does: `nginx` becomes `docker.io/library/nginx:latest`. */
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

/**
 * Returns the image's name in the mirror with the longest matching `from`, or undefined if no mirror matches. A
 * `from` must match whole segments of the name.
 */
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
