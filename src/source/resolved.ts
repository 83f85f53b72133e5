import { type Bundle, BundleSpec, type ResolvedSource } from "../../schemas/api/bundle.ts";
import { findCondition } from "../../schemas/api/resource.ts";
import { Failure } from "../base/failure.ts";
import { isSameJson } from "../base/json.ts";
import { DEFAULT_TAG } from "../oci/reference.ts";
import { hasOptionsOf, manifestDigestOf, tagOf } from "./revision.ts";

/** The url and the part of the ref that decides, so that two specs which pull the same compare equal. */
export function sourceOf({ url, ref = {} }: BundleSpec): ResolvedSource {
  const { digest, semver, semverFilter, tag = DEFAULT_TAG } = ref;
  return { url, ref: digest ? { digest } : semver === undefined ? { tag } : { semver, semverFilter } };
}

/** Whether the Bundle's artifact is one that its present url, ref and unpack options gave. An outage does not change that. */
export function isResolved({ spec, status }: Bundle): boolean {
  const revision = status?.artifact?.revision;
  if (!revision || !hasOptionsOf(spec, revision) || !BundleSpec.safeParse(spec).success) return false;
  if (status.resolvedFrom) return isSameJson(status.resolvedFrom, sourceOf(spec));
  // An earlier version of kubebundle wrote this status, so only the revision tells where it came from.
  const { digest, tag } = sourceOf(spec).ref;
  return digest ? digest === manifestDigestOf(revision) : (tag ?? tagOf(revision)) === tagOf(revision);
}

/** Why new input must not be combined with the Bundle's artifact. That input may be written for the version to come. */
export function whyUnresolved(bundle: Bundle): Failure | undefined {
  if (!bundle.status?.artifact || isResolved(bundle)) return undefined;
  const ready = findCondition(bundle.status, "Ready");
  const isReported = ready?.status === "False" && ready.observedGeneration === bundle.metadata.generation;
  const cause = bundle.spec.suspend ? ": it is suspended" : isReported ? `: ${ready.message}` : "";
  const message = `new input waits until the Bundle ${bundle.metadata.name} has fetched what its spec now names${cause}`;
  return new Failure("BundleNotReady", message, { permanent: true });
}
