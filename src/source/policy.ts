import { type Bundle, SOURCE_VERIFIED } from "../../schemas/api/bundle.ts";
import { findCondition } from "../../schemas/api/resource.ts";
import { Failure, listSome } from "../base/failure.ts";
import { type Location, normalHost, parseReference, type RegistryLocation } from "../oci/reference.ts";

/** The restrictions that the operator sets for all Bundles. */
export interface SourcePolicy {
  /** Each entry is a host or `*.domain`, optionally followed by a repository prefix. An empty list allows all. */
  allowedRegistries: string[];
  requireVerification: boolean;
  cloudIdentityNamespaces: string[];
  /**
   * Allows OCI layouts. Set it only for Bundles from the user's own file: a tenant must not read the controller's
   * disk.
   */
  allowLayouts: boolean;
}

export function isAllowedRegistry({ host, repository }: RegistryLocation, allowed: string[]): boolean {
  return allowed.some((entry) => {
    const [pattern = "", ...path] = entry
      .replace(/^oci:\/\//, "")
      .split("/")
      .filter(Boolean);
    const hostFits = pattern.startsWith("*.")
      ? host.endsWith(pattern.slice(1).toLowerCase())
      : host === normalHost(pattern);
    return hostFits && (path.length === 0 || `${repository}/`.startsWith(`${path.join("/")}/`));
  });
}

/** Returns the location that a Bundle pulls from. Throws if the policy forbids the Bundle. */
export function checkPolicy({ metadata, spec }: Bundle, policy: SourcePolicy): Location {
  const refuse = (reason: "InvalidSpec" | "AccessDenied", message: string): Failure =>
    new Failure(reason, message, { permanent: true });
  const location = parseReference(spec.url);
  if (location.tag ?? location.digest)
    throw refuse("InvalidSpec", `spec.url (${spec.url}) has a tag or digest; move it to spec.ref`);
  if (location.kind === "layout" && !policy.allowLayouts)
    throw refuse("InvalidSpec", "spec.url must start with oci:// in a cluster");
  if (
    location.kind === "registry" &&
    policy.allowedRegistries.length > 0 &&
    !isAllowedRegistry(location, policy.allowedRegistries)
  ) {
    throw refuse(
      "AccessDenied",
      `${spec.url} is not among the registries that the operator allows (${listSome(policy.allowedRegistries, 10)}); copy the artifact to one of them`,
    );
  }
  if (policy.requireVerification && !spec.verify)
    throw refuse("AccessDenied", "the operator requires every Bundle to be verified; set spec.verify");
  if (
    (spec.provider ?? "generic") !== "generic" &&
    !policy.cloudIdentityNamespaces.includes(metadata.namespace)
  ) {
    throw refuse(
      "AccessDenied",
      `the namespace ${metadata.namespace} may not use the controller's cloud identity; use spec.secretRef, or have the operator add --cloud-identity-namespace`,
    );
  }
  return location;
}

/**
 * Reports whether the Bundle's artifact may still be served. It may not if it was fetched before verification was
 * required.
 */
export function canServe(
  { spec, status }: Bundle,
  { requireVerification }: Pick<SourcePolicy, "requireVerification">,
): boolean {
  return spec.verify ? findCondition(status, SOURCE_VERIFIED) !== undefined : !requireVerification;
}
