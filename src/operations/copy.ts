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
  /** Also copies the container images that the bundle names under these inputs. */
  withImages?: (RenderInputs & { mirrors: ImageMirror[] }) | undefined;
}

export interface CopyResult extends ArtifactRef {
  images: { from: string; to: string; digest: string }[];
  /** What leads from the images' names to their copies in a registry. */
  imageMirrors: ImageMirror[];
  warnings: string[];
}

/** Copies an artifact with its digest intact. Its tag moves last, once everything that it needs is there. */
export function copy(from: string, to: string, options: CopyOptions): Promise<CopyResult> {
  const [source, destination] = [parseReference(from), parseReference(to)];
  return withRegistries([source, destination], options, async (open) => {
    const [origin, target] = [open(source), open(destination, "push")];
    const manifest = await requireManifest(origin, versionOf(source));
    const { digest } = manifest;
    requireContent(
      { ...destination, digest: destination.digest ?? (source.tag ? undefined : source.digest) },
      digest,
    );
    const tags = tagsFor(
      { ...destination, digest: destination.digest ?? (source.tag ? undefined : source.digest) },
      [],
      source.tag ?? DEFAULT_TAG,
    );
    const moving = tagsToMove(target, await readTags(target, tags), digest, options.force);
    const carried = await copyImages(open, { ...source, digest }, destination, options);
    await copyUntagged(origin, target, manifest);
    await moveTags(target, moving, manifest, options.force);
    return { digest, reference: formatReference({ ...destination, tag: tags[0], digest }), ...carried };
  });
}

/** Gives more tags to an artifact that is already there. */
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

/** Signatures come before any tag, so that a Bundle never sees the artifact unsigned. */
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
  const { images, unresolved: unsettled, warnings } = listImages(found);
  // An air-gapped site would find out only when a pod fails to start.
  if (unsettled.length > 0) throw new Failure("InvalidManifest", listSome(unsettled, 10, "\n"));

  const names = [...new Set(images.map(fullImageName))];
  const imageMirrors =
    destination.kind === "registry"
      ? completeMirrors(names, options.withImages.mirrors, destination.host)
      : [];
  const idle = options.withImages.mirrors.filter(
    (mirror) => !names.some((name) => mirroredImage(name, [mirror])),
  );
  warnings.push(
    ...idle.map(({ from }) => `no image of the bundle is under ${from}; check the mirror's spelling`),
  );
  const copies: CopyResult["images"] = [];
  for (const name of names) {
    const original = parseReference(`oci://${name}`);
    // In a layout, images lie beside the bundle under their full names.
    const isCarried = bundle.kind === "layout" && (await open(bundle).resolve(name)) !== undefined;
    if (bundle.kind === "layout" && !isCarried)
      warnings.push(`the layout does not hold ${name}, so it was taken from its own registry`);
    const origin = open(isCarried ? bundle : original);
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
    const place = mirrored === undefined ? undefined : parseReference(`oci://${mirrored}`);
    const target = open(place ?? destination, "push");
    // A runtime pulls a pinned image by its digest, so its tag is set only if that takes it from no other.
    const isTagTaken = place?.digest && place.tag && (await target.resolve(place.tag));
    const names = place ? (place.tag && !isTagTaken ? [place.tag] : []) : [name];
    const moving = tagsToMove(target, await readTags(target, names), manifest.digest, options.force);
    await copyUntagged(origin, target, manifest);
    await moveTags(target, moving, manifest, options.force);
    copies.push({ from: name, to: mirrored ?? target.name, digest: manifest.digest });
  }
  return { images: copies, imageMirrors, warnings };
}

/** An image that no mirror covers goes to the destination's registry, under the name of its own. */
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
