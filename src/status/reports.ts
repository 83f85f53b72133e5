// This folder turns the status of kubebundle resources into reports for people. `bundle status` and `bundle
// ui` show the same reports, so they always agree on whether a resource is Ready, and why not.

import { SET_LABEL } from "../../schemas/api/annotations.ts";
import {
  BUNDLE_DEPLOYMENT,
  type BundleDeployment,
  isForOtherVersion,
} from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE_SET, type BundleSet } from "../../schemas/api/bundle-set.ts";
import { BUNDLE, type Bundle } from "../../schemas/api/bundle.ts";
import { type Reason, REMEDIES } from "../../schemas/api/reasons.ts";
import { findCondition } from "../../schemas/api/resource.ts";
import type { ObjectHeader } from "../../schemas/external/object.ts";
import { compareText } from "../../schemas/file-tree.ts";
import { shardsOf } from "../fleet/sharding.ts";

export type AnyResource = Bundle | BundleSet | BundleDeployment;

/** The status of one resource with respect to its current spec. */
export interface Report {
  kind: string;
  namespace: string;
  name: string;
  ready: boolean;
  suspended: boolean;
  reason: string;
  message: string;
  /** Only a Bundle has a URL. */
  url?: string | undefined;
  /** The revision that a Bundle serves, or that a deployment has applied. */
  revision?: string | undefined;
  // Only a deployment has the remaining fields.
  cluster?: string | undefined;
  instance?: string | undefined;
  version?: string | undefined;
}

const ORDER = [BUNDLE.kind, BUNDLE_SET.kind, BUNDLE_DEPLOYMENT.kind];

const isBundle = (resource: AnyResource): resource is Bundle => resource.kind === BUNDLE.kind;
export const isSet = (resource: AnyResource): resource is BundleSet => resource.kind === BUNDLE_SET.kind;
const isDeployment = (resource: AnyResource): resource is BundleDeployment =>
  resource.kind === BUNDLE_DEPLOYMENT.kind;

/** Returns the reports sorted by kind (Bundles, sets, deployments), then by namespace and name. */
export function reportsOf(resources: AnyResource[]): Report[] {
  return resources
    .map(reportOf)
    .sort(
      (left, right) =>
        ORDER.indexOf(left.kind) - ORDER.indexOf(right.kind) ||
        compareText(left.namespace, right.namespace) ||
        compareText(left.name, right.name),
    );
}

/**
 * Detects a deployment that is moving between shards. No shard updates its status, so the status may be
 * outdated.
 */
export function awaitingShardReason(resource: ObjectHeader): { reason: Reason; message: string } | undefined {
  const { wanted, holder } = shardsOf(resource);
  return resource.kind === BUNDLE_DEPLOYMENT.kind && wanted !== holder
    ? { reason: "AwaitingShard", message: `the shard ${wanted} is down, or has not taken it over yet` }
    : undefined;
}

export function reportOf(resource: AnyResource): Report {
  const { kind, metadata, spec, status } = resource;
  const suspended = spec.suspend === true;
  const condition = findCondition(status, "Ready");
  const isOutdated =
    condition?.observedGeneration !== metadata.generation ||
    (condition?.status === "True" && isDeployment(resource) && isForOtherVersion(resource));
  const current = isOutdated ? undefined : condition;
  const pause = findCondition(status, "Paused");
  const override = suspended
    ? { reason: "Suspended", message: "spec.suspend is true" }
    : pause?.status === "True"
      ? pause
      : metadata.deletionTimestamp && current?.status === "True"
        ? { reason: "Progressing", message: "the resource is being deleted" }
        : awaitingShardReason(resource);
  const { reason, message } = override ??
    current ?? { reason: "Progressing", message: "no controller has reported on the current spec yet" };
  const report = {
    kind,
    namespace: metadata.namespace,
    name: metadata.name,
    ready: current?.status === "True" && !override,
    suspended,
    reason,
    message,
  };
  if (isBundle(resource))
    return { ...report, url: resource.spec.url, revision: resource.status?.artifact?.revision };
  if (!isDeployment(resource)) return report;
  const { target, instance = metadata.name } = resource.spec;
  return {
    ...report,
    cluster:
      target.cluster?.name ?? (target.kubeConfig ? `secret/${target.kubeConfig.secretRef.name}` : "(local)"),
    instance,
    revision: resource.status?.appliedRevision,
    version: resource.status?.appliedVersion,
  };
}

export function remedyFor({ kind, namespace, name, reason, ready, suspended }: Report): string | undefined {
  if (suspended) return `bundle resume ${kind.toLowerCase()}/${name} -n ${namespace}`;
  return !ready && Object.hasOwn(REMEDIES, reason) ? REMEDIES[reason as Reason] : undefined;
}

/** Returns the names of the Bundles that the resource refers to. */
export function sourcesOf(resource: AnyResource): string[] {
  if (isSet(resource)) return resource.spec.bundles.map(({ name }) => name);
  return isDeployment(resource) ? [resource.spec.bundleRef.name] : [];
}

/**
 * Returns the resource with its Bundles, sets and deployments, and the names of referenced Bundles that do
 * not exist.
 */
export function relatedResources(
  subject: AnyResource,
  all: AnyResource[],
): { resources: AnyResource[]; missing: string[] } {
  const isChild = (child: AnyResource, set: AnyResource): boolean =>
    isSet(set) && isDeployment(child) && child.metadata.labels?.[SET_LABEL] === set.metadata.name;
  const isUpstreamOf = (from: AnyResource, to: AnyResource): boolean =>
    isBundle(from) ? sourcesOf(to).includes(from.metadata.name) : isChild(to, from);
  const related = all.filter(
    (other) =>
      other.metadata.namespace === subject.metadata.namespace &&
      (isUpstreamOf(other, subject) || isUpstreamOf(subject, other)),
  );
  return {
    resources: [subject, ...related],
    missing: sourcesOf(subject).filter(
      (name) => !related.some((other) => isBundle(other) && other.metadata.name === name),
    ),
  };
}

/**
 * Whether one of the related resources has this tag, digest or full revision, and every deployment among them
 * is Ready with it.
 */
export function isRevisionRolledOut(wanted: string, chain: Report[]): boolean {
  const has = ({ revision = "" }: Report): boolean => [revision, ...revision.split("@")].includes(wanted);
  return chain.some(has) && chain.every((report) => !report.cluster || (report.ready && has(report)));
}
