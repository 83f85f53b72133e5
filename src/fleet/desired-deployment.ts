import { ANNOTATIONS, CLUSTER_NAME_LABEL, SET_LABEL } from "../../schemas/api/annotations.ts";
import {
  BUNDLE_DEPLOYMENT,
  type BundleDeployment,
  BundleDeploymentSpec,
  type Dependency,
  hasExternalProvisioner,
} from "../../schemas/api/bundle-deployment.ts";
import type { BundleSet, RolloutRecord } from "../../schemas/api/bundle-set.ts";
import type { KubeObject, ObjectHeader, OwnerReference } from "../../schemas/external/object.ts";
import { describeIssues, Failure } from "../base/failure.ts";
import type { ClusterSpec, Release } from "./release.ts";
import type { Assignment } from "./rollout/assignment.ts";
import { deploymentName, immediateSettings, selects } from "./selection.ts";

export type SetFinder = (name: string) => BundleSet | undefined;

/** A BundleDeployment as the set wants to write it. */
export type DesiredDeployment = Omit<BundleDeployment, "metadata" | "status"> & {
  metadata: ObjectHeader["metadata"];
};

/**
 * Returns the name of the deployment's Cluster, or undefined if the set with this name did not create the
 * deployment.
 */
export function clusterOf({ metadata, spec }: BundleDeployment, set: string): string | undefined {
  const cluster = spec.target.cluster?.name;
  return cluster && metadata.labels?.[SET_LABEL] === set && metadata.name === deploymentName(set, cluster)
    ? cluster
    : undefined;
}

export function assignmentOf({ metadata: { annotations = {} } }: ObjectHeader): Assignment {
  const [previousRelease, previousVersion = ""] =
    annotations[ANNOTATIONS.previousRelease.key]?.split("@") ?? [];
  // A deployment that has lost these annotations still runs something. It gets an empty assignment, not undefined,
  // so that it is not treated as a first install.
  return {
    release: annotations[ANNOTATIONS.release.key] ?? "",
    version: annotations[ANNOTATIONS.kubernetesVersion.key] ?? "",
    previous: previousRelease ? { release: previousRelease, version: previousVersion } : undefined,
  };
}

export function ownerReferenceTo({
  apiVersion,
  kind,
  metadata: { name, uid = "" },
}: ObjectHeader): OwnerReference {
  return { apiVersion, kind, name, uid };
}

/**
 * Converts dependencies on sets to dependencies on their deployments for this cluster. An optional dependency
 * becomes required if its set selects the cluster, so that it is waited for even before its deployment exists.
 */
export function dependenciesIn(
  cluster: ObjectHeader,
  { spec }: ClusterSpec,
  findSet: SetFinder,
): Dependency[] | undefined {
  return spec.dependsOn?.map((dependency) => {
    const other = findSet(dependency.name);
    const isExpected =
      other &&
      !other.metadata.deletionTimestamp &&
      selects(other.spec.clusterSelector, cluster.metadata.labels);
    return {
      ...dependency,
      name: deploymentName(dependency.name, cluster.metadata.name),
      optional: dependency.optional && !isExpected,
    };
  });
}

const VALIDATED_SPECS = new WeakMap<ClusterSpec, BundleDeploymentSpec>();

/**
 * Validates the spec and adds the defaults that the API server would add, so that an unchanged deployment compares
 * equal.
 */
function specOf(clusterSpec: ClusterSpec): BundleDeploymentSpec {
  const known = VALIDATED_SPECS.get(clusterSpec);
  if (known) return known;
  const { data, error } = BundleDeploymentSpec.safeParse({
    ...clusterSpec.spec,
    bundleRef: { name: clusterSpec.bundle },
    revision: clusterSpec.revision,
    target: { local: {} },
  });
  if (error)
    throw new Failure(
      "InvalidSpec",
      `the template and its overrides do not produce a valid deployment (${describeIssues(error)}); fix spec.template or spec.overrides`,
    );
  VALIDATED_SPECS.set(clusterSpec, data);
  return data;
}

/**
 * Returns a set's deployment for one cluster, or undefined if the release has no deployable bundle for that
 * cluster.
 */
export function desiredDeployment(
  set: BundleSet,
  cluster: KubeObject,
  release: Release,
  { version, previous }: Assignment,
  findSet: SetFinder,
  soakRequest?: string,
): DesiredDeployment | undefined {
  const { name, labels } = cluster.metadata;
  const clusterSpec = release.deployableSpecFor(version, labels);
  if (!clusterSpec) return undefined;
  const { metadata } = release.document;
  const spec = specOf(clusterSpec);
  return {
    apiVersion: BUNDLE_DEPLOYMENT.apiVersion,
    kind: BUNDLE_DEPLOYMENT.kind,
    metadata: {
      namespace: set.metadata.namespace,
      name: deploymentName(set.metadata.name, name),
      labels: { ...metadata?.labels, [SET_LABEL]: set.metadata.name, [CLUSTER_NAME_LABEL]: name },
      annotations: {
        ...metadata?.annotations,
        [ANNOTATIONS.release.key]: release.id,
        [ANNOTATIONS.kubernetesVersion.key]: version,
        ...(previous && { [ANNOTATIONS.previousRelease.key]: `${previous.release}@${previous.version}` }),
        ...(soakRequest && !hasExternalProvisioner({ spec }) && { [ANNOTATIONS.soak.key]: soakRequest }),
      },
      // The Cluster is an owner too, so that `clusterctl move` moves it first. Otherwise the moved deployment could
      // look as if its Cluster had been deleted.
      ownerReferences: [{ ...ownerReferenceTo(set), controller: true }, ownerReferenceTo(cluster)],
    },
    spec: {
      ...spec,
      instance: set.metadata.name,
      target: { cluster: { name } },
      dependsOn: dependenciesIn(cluster, clusterSpec, findSet),
      deletionPolicy: immediateSettings(set.spec, labels).deletionPolicy,
    },
  };
}

/**
 * Merges the desired deployment into the current one. Labels, annotations and owners that others added are kept.
 * Those from the previous release's template are removed.
 */
export function mergeDeployment(
  desired: DesiredDeployment,
  current: BundleDeployment,
  previousRelease: Release | undefined,
  approved: string[],
): DesiredDeployment {
  const merged = (field: "labels" | "annotations"): Record<string, string> => {
    const isOurs = (key: string): boolean =>
      key === ANNOTATIONS.previousRelease.key ||
      key === ANNOTATIONS.soak.key ||
      Object.hasOwn(previousRelease?.document.metadata?.[field] ?? {}, key);
    return {
      ...Object.fromEntries(Object.entries(current.metadata[field] ?? {}).filter(([key]) => !isOurs(key))),
      ...desired.metadata[field],
    };
  };
  const owners = desired.metadata.ownerReferences ?? [];
  const otherOwners =
    current.metadata.ownerReferences?.filter(({ kind }) => !owners.some((owner) => owner.kind === kind)) ??
    [];
  const granted =
    current.status?.pendingApprovals?.map(({ id }) => id).filter((id) => approved.includes(id)) ?? [];
  return {
    ...desired,
    metadata: {
      ...current.metadata,
      labels: merged("labels"),
      annotations: {
        ...merged("annotations"),
        ...(granted.length > 0 && { [ANNOTATIONS.approved.key]: granted.join() }),
      },
      ownerReferences: [...owners, ...otherOwners],
    },
    spec: { ...desired.spec, suspend: current.spec.suspend },
  };
}

/**
 * Sets a new deployment's last-write annotation to the time when its release's rollout started. If the target
 * cluster has a later write, the set was restored from a backup that did not contain this deployment.
 */
export function withReleaseTime(desired: DesiredDeployment, record: RolloutRecord): DesiredDeployment {
  // A record from an older kubebundle version has no times. It is older than any inventory that has a time, so 0 is
  // used.
  const time = assignmentOf(desired).release === record.target ? record.startedAt : record.stableStartedAt;
  const annotations = {
    ...desired.metadata.annotations,
    [ANNOTATIONS.lastWrite.key]: time ?? new Date(0).toISOString(),
  };
  return { ...desired, metadata: { ...desired.metadata, annotations } };
}

/** Converts a desired deployment to a BundleDeployment, so that it can be rendered before it exists. */
export function asDeployment(desired: DesiredDeployment): BundleDeployment {
  return { ...desired, metadata: { namespace: "", uid: "", ...desired.metadata } };
}
