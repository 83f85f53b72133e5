import { Failure, listSome } from "../base/failure.ts";
import { failOnErrors } from "../manifest/problem.ts";
import { copyContent } from "../oci/copy.ts";
import {
  DEFAULT_TAG,
  formatReference,
  type Location,
  parseReference,
  type Reference,
  versionOf,
} from "../oci/reference.ts";
import { type RawManifest, type Repository, requireManifest } from "../oci/repository.ts";
import { moveTags, readTags, tagsToMove } from "../oci/tags.ts";
import { fullImageName, type ImageMirror, listImages, mirroredImage } from "../render/images.ts";
import { parseBundle, type RenderInputs } from "../render/load.ts";
import { copyAttachments } from "../signature/attachments.ts";
import {
  type ArtifactRef,
  limitsOf,
  type OpenRepository,
  type RegistryOptions,
  withRegistries,
} from "./options.ts";
import { readArtifact } from "./pull.ts";
import { requireContent, tagsFor } from "./push.ts";

export interface CopyOptions extends RegistryOptions {
  force?: boolean | undefined;
  /** Also copies the container images that the bundle references when it is rendered with these inputs. */
  withImages?: (RenderInputs & { mirrors: ImageMirror[] }) | undefined;
}

export interface CopyResult extends ArtifactRef {
  images: { from: string; to: string; digest: string }[];
  /** The mirrors that map the original image names to their copies in a registry. */
  imageMirrors: ImageMirror[];
  warnings: string[];
}

/** Copies an artifact and keeps its digest. The tag is set last, after everything that the artifact needs is copied. */
export function copy(from: string, to: string, options: CopyOptions): Promise<CopyResult> {
  const source = parseReference(from);
  const destination = parseReference(to);
  return withRegistries([source, destination], options, async (open) => {
    const origin = open(source);
    const target = open(destination, "push");
    const manifest = await requireManifest(origin, versionOf(source));
    const { digest } = manifest;
    const pinned = { ...destination, digest: destination.digest ?? (source.tag ? undefined : source.digest) };
    requireContent(pinned, digest);
    const tags = tagsFor(pinned, [], source.tag ?? DEFAULT_TAG);
    const moving = tagsToMove(target, await readTags(target, tags), digest, options.force);
    const copiedImages = await copyImages(open, { ...source, digest }, destination, options);
    await copyUntagged(origin, target, manifest);
    await moveTags(target, moving, manifest, options.force);
    return { digest, reference: formatReference({ ...destination, tag: tags[0], digest }), ...copiedImages };
  });
}

/** Adds tags to an existing artifact. */
export function tag(
  ref: string,
  extra: string[],
  options: RegistryOptions & { force?: boolean | undefined },
): Promise<ArtifactRef & { tags: string[] }> {
  const reference = parseReference(ref);
  return withRegistries([reference], options, async (open) => {
    const repository = open(reference, "push");
    const manifest = await requireManifest(repository, versionOf(reference));
    const { digest } = manifest;
    const tags = tagsFor({ ...reference, tag: undefined }, extra);
    const moving = tagsToMove(repository, await readTags(repository, tags), digest, options.force);
    await moveTags(repository, moving, manifest, options.force);
    return { digest, reference: formatReference({ ...reference, tag: tags[0], digest }), tags };
  });
}

/** Copies an artifact and its signatures without setting a tag, so that a Bundle never sees the artifact unsigned. */
async function copyUntagged(origin: Repository, target: Repository, manifest: RawManifest): Promise<void> {
  await copyContent(origin, target, manifest);
  if (!(await target.resolve(manifest.digest))) await target.putManifest(manifest.digest, manifest);
  await copyAttachments(origin, target, manifest.digest);
}

async function copyImages(
  open: OpenRepository,
  bundle: Reference,
  destination: Location,
  options: CopyOptions,
): Promise<Omit<CopyResult, keyof ArtifactRef>> {
  if (!options.withImages) return { images: [], imageMirrors: [], warnings: [] };
  const found = parseBundle(
    (await readArtifact(open, bundle, options)).tree,
    options.withImages,
    limitsOf(options),
  );
  failOnErrors(found.problems);
  const { images, unresolved, warnings } = listImages(found);
  // Fail if an image name is unresolved. An air-gapped site would otherwise notice only when a pod fails to start.
  if (unresolved.length > 0) throw new Failure("InvalidManifest", listSome(unresolved, 10, "\n"));

  const names = [...new Set(images.map(fullImageName))];
  const imageMirrors =
    destination.kind === "registry"
      ? completeMirrors(names, options.withImages.mirrors, destination.host)
      : [];
  const unusedMirrors = options.withImages.mirrors.filter(
    (mirror) => !names.some((name) => mirroredImage(name, [mirror])),
  );
  warnings.push(
    ...unusedMirrors.map(
      ({ from }) => `no image of the bundle is under ${from}; check the mirror's spelling`,
    ),
  );
  const copies: CopyResult["images"] = [];
  for (const name of names) {
    const original = parseReference(`oci://${name}`);
    // A layout stores the images next to the bundle, under their full names.
    const isInLayout = bundle.kind === "layout" && (await open(bundle).resolve(name)) !== undefined;
    if (bundle.kind === "layout" && !isInLayout)
      warnings.push(`the layout does not hold ${name}, so the image was copied from its own registry`);
    const origin = open(isInLayout ? bundle : original);
    const manifest = await requireManifest(
      origin,
      origin.location.kind === "layout" ? name : versionOf(original),
    );
    if (original.digest && original.digest !== manifest.digest) {
      throw new Failure(
        "DigestMismatch",
        `${origin.name} holds ${manifest.digest} under the name ${name}; copy the bundle there again`,
      );
    }
    const mirrored = mirroredImage(name, imageMirrors);
    const mirrorReference = mirrored === undefined ? undefined : parseReference(`oci://${mirrored}`);
    const target = open(mirrorReference ?? destination, "push");
    // A container runtime pulls a pinned image by its digest, so set its tag only if the tag does not exist yet.
    const isTagTaken =
      mirrorReference?.digest && mirrorReference.tag && (await target.resolve(mirrorReference.tag));
    const names = mirrorReference
      ? mirrorReference.tag && !isTagTaken
        ? [mirrorReference.tag]
        : []
      : [name];
    const moving = tagsToMove(target, await readTags(target, names), manifest.digest, options.force);
    await copyUntagged(origin, target, manifest);
    await moveTags(target, moving, manifest, options.force);
    copies.push({ from: name, to: mirrored ?? target.name, digest: manifest.digest });
  }
  return { images: copies, imageMirrors, warnings };
}

/**
 * Adds a mirror for each image that has none: the destination's registry, with the image's registry as a path prefix.
 */
function completeMirrors(images: string[], given: ImageMirror[], host: string): ImageMirror[] {
  const uncovered = new Set(
    images.filter((image) => !mirroredImage(image, given)).map((image) => image.slice(0, image.indexOf("/"))),
  );
  return [
    ...given,
    ...[...uncovered].map((from) => ({
      from,
      to: `${host}/${from.toLowerCase().replaceAll(/[^a-z0-9.]+/g, "-")}`,
    })),
  ];
}
