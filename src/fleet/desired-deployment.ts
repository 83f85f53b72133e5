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

/** A deployment as it is to be written. */
export type DesiredDeployment = Omit<BundleDeployment, "metadata" | "status"> & {
  metadata: ObjectHeader["metadata"];
};

/** The Cluster of a deployment that a set of this name made. */
export function clusterOf({ metadata, spec }: BundleDeployment, set: string): string | undefined {
  const cluster = spec.target.cluster?.name;
  return cluster && metadata.labels?.[SET_LABEL] === set && metadata.name === deploymentName(set, cluster)
    ? cluster
    : undefined;
}

export function assignmentOf({ metadata: { annotations = {} } }: ObjectHeader): Assignment {
  const [release, version, previous] = [
    ANNOTATIONS.release,
    ANNOTATIONS.kubernetesVersion,
    ANNOTATIONS.previousRelease,
  ].map(({ key }) => annotations[key]);
  const [earlier, earlierVersion = ""] = previous?.split("@") ?? [];
  // One that has lost them still runs something, so it is not taken for a first install.
  return {
    release: release ?? "",
    version: version ?? "",
    previous: earlier ? { release: earlier, version: earlierVersion } : undefined,
  };
}

export function ownerReferenceTo({
  apiVersion,
  kind,
  metadata: { name, uid = "" },
}: ObjectHeader): OwnerReference {
  return { apiVersion, kind, name, uid };
}

/** An optional set that selects the cluster is waited for, although its deployment may not exist yet. */
export function dependenciesIn(
  cluster: ObjectHeader,
  { spec }: ClusterSpec,
  findSet: SetFinder,
): Dependency[] | undefined {
  return spec.dependsOn?.map((dependency) => {
    const other = findSet(dependency.name);
    const isComing =
      other &&
      !other.metadata.deletionTimestamp &&
      selects(other.spec.clusterSelector, cluster.metadata.labels);
    return {
      ...dependency,
      name: deploymentName(dependency.name, cluster.metadata.name),
      optional: dependency.optional && !isComing,
    };
  });
}

const CHECKED = new WeakMap<ClusterSpec, BundleDeploymentSpec>();

/** With the defaults that the API server would add, so that an unchanged deployment compares equal. */
function specOf(clusterSpec: ClusterSpec): BundleDeploymentSpec {
  const known = CHECKED.get(clusterSpec);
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
      `the template and its overrides give no valid deployment (${describeIssues(error)}); mend them`,
    );
  CHECKED.set(clusterSpec, data);
  return data;
}

/** A set's deployment for one cluster. Undefined if the release has nothing for it. */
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
      // With the Cluster as an owner, a move brings that first, and the deployment is never taken for one of a deleted Cluster.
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

/** The draft on top of the present deployment. What others added stays, and what the earlier release's template gave goes. */
export function mergeDeployment(
  draft: DesiredDeployment,
  present: BundleDeployment,
  earlier: Release | undefined,
  approved: string[],
): DesiredDeployment {
  const merged = (field: "labels" | "annotations"): Record<string, string> => {
    const isOurs = (key: string): boolean =>
      key === ANNOTATIONS.previousRelease.key ||
      key === ANNOTATIONS.soak.key ||
      Object.hasOwn(earlier?.document.metadata?.[field] ?? {}, key);
    return {
      ...Object.fromEntries(Object.entries(present.metadata[field] ?? {}).filter(([key]) => !isOurs(key))),
      ...draft.metadata[field],
    };
  };
  const owners = draft.metadata.ownerReferences ?? [];
  const foreign =
    present.metadata.ownerReferences?.filter(({ kind }) => !owners.some((owner) => owner.kind === kind)) ??
    [];
  const granted =
    present.status?.pendingApprovals?.map(({ id }) => id).filter((id) => approved.includes(id)) ?? [];
  return {
    ...draft,
    metadata: {
      ...present.metadata,
      labels: merged("labels"),
      annotations: {
        ...merged("annotations"),
        ...(granted.length > 0 && { [ANNOTATIONS.approved.key]: granted.join() }),
      },
      ownerReferences: [...owners, ...foreign],
    },
    spec: { ...draft.spec, suspend: present.spec.suspend },
  };
}

/**
 * A new deployment remembers only as much as its release: if the target has had a later one, the set was restored from a
 * backup without this deployment.
 */
export function withReleaseTime(draft: DesiredDeployment, record: RolloutRecord): DesiredDeployment {
  // A record from an earlier version of kubebundle has no times, and is older than any inventory that has one.
  const time = assignmentOf(draft).release === record.target ? record.startedAt : record.stableStartedAt;
  const annotations = {
    ...draft.metadata.annotations,
    [ANNOTATIONS.lastWrite.key]: time ?? new Date(0).toISOString(),
  };
  return { ...draft, metadata: { ...draft.metadata, annotations } };
}

/** For rendering what does not exist yet. */
export function asDeployment(draft: DesiredDeployment): BundleDeployment {
  return { ...draft, metadata: { namespace: "", uid: "", ...draft.metadata } };
}
