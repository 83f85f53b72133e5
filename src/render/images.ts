import { compareText } from "../../schemas/file-tree.ts";
import { isJsonObject, type Json } from "../../schemas/json.ts";
import { textAt } from "../json.ts";
import { describeBuild } from "../manifest/contents.ts";
import type { Survey } from "./survey.ts";

const IMAGE = /^[a-zA-Z0-9][\w.:-]*(\/[\w.-]+)*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?$/;
const WITHOUT_IMAGES = ["CustomResourceDefinition", "ConfigMap", "Secret"];

export interface ImageList {
  images: string[];
  /** Names that are not in `images` because they are not whole or not valid. */
  unsettled: string[];
  /** Other reasons why the list may be short. */
  warnings: string[];
}

/** The container images that a bundle names, as they are written. */
export function listImages({ bundlefile, objects, unbuiltObjects, builds }: Survey): ImageList {
  const named = [...objects, ...unbuiltObjects]
    .filter(({ object }) => !WITHOUT_IMAGES.includes(object.kind))
    .flatMap(({ object }) => imagesIn(object, ""));
  const all = [...new Set([...named, ...(bundlefile?.images ?? [])])].sort(compareText);
  return {
    images: all.filter((image) => IMAGE.test(image)),
    unsettled: all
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

function imagesIn(value: Json | undefined, field: string): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => imagesIn(item, field));
  // Operators are told of their operands' images through arguments, the environment or a custom resource.
  if (typeof value === "string")
    return likely(
      field === "args" || field === "command" ? /^--?[\w-]*image[\w-]*=(.+)$/i.exec(value)?.[1] : undefined,
    );
  if (!isJsonObject(value)) return [];
  const certain = /^(init|ephemeral)?containers$/i.test(field)
    ? textAt(value, "image")
    : field === "volumes"
      ? textAt(value, "image", "reference")
      : undefined;
  const isImageVariable = field === "env" && /(^|_)IMAGE(_|$)/.test(textAt(value, "name") ?? "");
  const own = certain ? [certain] : likely(textAt(value, isImageVariable ? "value" : "image"));
  return [...own, ...Object.entries(value).flatMap(([key, child]) => imagesIn(child, key))];
}

/** Outside a container, only what has a tag, a digest or a placeholder is taken for an image. */
function likely(text: string | undefined): string[] {
  return text && (text.includes("${") || (IMAGE.test(text) && /[:@][^/]*$/.test(text))) ? [text] : [];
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
