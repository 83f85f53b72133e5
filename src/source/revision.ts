import type { BundleSpec } from "../../schemas/bundle.ts";
import type { UnpackOptions } from "../bundle/unpack.ts";
import { shortHash } from "../digest.ts";
import { toCanonicalJson } from "../json.ts";

export function unpackOptionsOf({
  format,
  layerSelector,
  ignore,
}: BundleSpec): Omit<UnpackOptions, "limits"> {
  return { format: format === "auto" ? undefined : format, layerSelector, ignore };
}

/** Flux wakes only when the revision changes, so options that change the served bytes are part of it. */
export function toRevision(spec: BundleSpec, tag: string | undefined, digest: string): string {
  const options = toCanonicalJson(unpackOptionsOf(spec));
  const name = [tag, options === "{}" ? undefined : shortHash(options).slice(0, 8)].filter(Boolean).join("+");
  return name ? `${name}@${digest}` : digest;
}

export function manifestDigestOf(revision: string): string {
  return revision.slice(revision.indexOf("@") + 1);
}
