import { type Bundle, BundleSpec, type ResolvedSource } from "../../schemas/api/bundle.ts";
import { findCondition } from "../../schemas/api/resource.ts";
import { Failure } from "../base/failure.ts";
import { isSameJson } from "../base/json.ts";
import { DEFAULT_TAG } from "../oci/reference.ts";
import { hasOptionsOf, manifestDigestOf, tagOf } from "./revision.ts";

/**
 * Returns the url and the field of `ref` that takes effect, so that two specs that pull the same artifact are equal.
 */
export function sourceOf({ url, ref = {} }: BundleSpec): ResolvedSource {
  const { digest, semver, semverFilter, tag = DEFAULT_TAG } = ref;
  return { url, ref: digest ? { digest } : semver === undefined ? { tag } : { semver, semverFilter } };
}

/**
 * Reports whether the Bundle's artifact was fetched with its current url, ref and unpack options. A registry outage
 * does not change the result.
 */
export function isResolved({ spec, status }: Bundle): boolean {
  const revision = status?.artifact?.revision;
  if (!revision || !hasOptionsOf(spec, revision) || !BundleSpec.safeParse(spec).success) return false;
  if (status.resolvedFrom) return isSameJson(status.resolvedFrom, sourceOf(spec));
  // An older kubebundle version wrote this status without `resolvedFrom`, so compare the revision instead.
  const { digest, tag } = sourceOf(spec).ref;
  return digest ? digest === manifestDigestOf(revision) : (tag ?? tagOf(revision)) === tagOf(revision);
}

/**
 * Returns a Failure while the Bundle's artifact does not match its spec. New input, such as values, must wait until
 * then, because it may be written for the new version.
 */
export function unresolvedFailure(bundle: Bundle): Failure | undefined {
  if (!bundle.status?.artifact || isResolved(bundle)) return undefined;
  const ready = findCondition(bundle.status, "Ready");
  const isReported = ready?.status === "False" && ready.observedGeneration === bundle.metadata.generation;
  const cause = bundle.spec.suspend ? ": it is suspended" : isReported ? `: ${ready.message}` : "";
  const message = `new input waits until the Bundle ${bundle.metadata.name} has fetched what its spec now names${cause}`;
  return new Failure("BundleNotReady", message, { permanent: true });
}
