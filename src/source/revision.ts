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

/** Flux wakes only when the revision changes, so options that change the served bytes are part of it. */
export function toRevision(spec: BundleSpec, tag: string | undefined, digest: string): string {
  const mark = optionsMark(spec);
  const name = (tag ?? "") + (mark ? `+${mark}` : "");
  return name ? `${name}@${digest}` : digest;
}

export function manifestDigestOf(revision: string): string {
  return revision.slice(revision.indexOf("@") + 1);
}

/** Whether the spec's unpack options are those that the revision was made with. */
export function hasOptionsOf(spec: BundleSpec, revision: string): boolean {
  return /\+(\w+)@/.exec(revision)?.[1] === optionsMark(spec);
}

function optionsMark(spec: BundleSpec): string | undefined {
  const options = toCanonicalJson(unpackOptionsOf(spec));
  return options === "{}" ? undefined : shortHash(options).slice(0, 8);
}

/** The tag that a revision was found under, if any. */
export function tagOf(revision: string): string | undefined {
  return /^([^+@]+)[+@]/.exec(revision)?.[1];
}
