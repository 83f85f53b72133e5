import type { BundleSpec } from "../../schemas/api/bundle.ts";
import { shortHash } from "../base/digest.ts";
import { toCanonicalJson } from "../base/json.ts";
import type { UnpackOptions } from "../bundle/unpack.ts";

export function unpackOptionsOf({
  format,
  layerSelector,
  ignore,
}: BundleSpec): Omit<UnpackOptions, "limits"> {
  return { format: format === "auto" ? undefined : format, layerSelector, ignore };
}

/**
 * Builds the revision string. Flux reacts only to a changed revision, so the string includes a hash of the options
 * that change the served bytes.
 */
export function toRevision(spec: BundleSpec, tag: string | undefined, digest: string): string {
  const hash = optionsHash(spec);
  const name = (tag ?? "") + (hash ? `+${hash}` : "");
  return name ? `${name}@${digest}` : digest;
}

export function manifestDigestOf(revision: string): string {
  return revision.slice(revision.indexOf("@") + 1);
}

/** Reports whether the revision was created with the spec's unpack options. */
export function hasOptionsOf(spec: BundleSpec, revision: string): boolean {
  return /\+(\w+)@/.exec(revision)?.[1] === optionsHash(spec);
}

function optionsHash(spec: BundleSpec): string | undefined {
  const options = toCanonicalJson(unpackOptionsOf(spec));
  return options === "{}" ? undefined : shortHash(options).slice(0, 8);
}

/** Returns the tag in a revision, if it has one. */
export function tagOf(revision: string): string | undefined {
  return /^([^+@]+)[+@]/.exec(revision)?.[1];
}
