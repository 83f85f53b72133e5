export interface AnnotationDefinition {
  key: string;
  /** What carries it. */
  on: string;
  meaning: string;
}

/** Every annotation that kubebundle reads or writes. */
export const ANNOTATIONS = {
  requestedAt: {
    key: "reconcile.fluxcd.io/requestedAt",
    on: "Bundle, BundleDeployment, BundleSet",
    meaning: "Any new value reconciles at once, and is then copied to `status.lastHandledReconcileAt`.",
  },
  deleteForMove: {
    key: "clusterctl.cluster.x-k8s.io/delete-for-move",
    on: "BundleDeployment, BundleSet",
    meaning:
      "Set by `clusterctl move`. The resource is then paused, and deleting it leaves its clusters untouched.",
  },
  paused: {
    key: "cluster.x-k8s.io/paused",
    on: "Cluster, BundleDeployment, BundleSet",
    meaning: "With any value, as a Cluster's `spec.paused`: nothing is applied, changed or deleted.",
  },
  rollout: {
    key: "kubebundle.dev/rollout",
    on: "BundleSet",
    meaning:
      "The controller's record, as JSON: the target and stable releases, the rollout's number, the stages passed, a soak and a failure.",
  },
  cascade: {
    key: "kubebundle.dev/cascade",
    on: "BundleSet",
    meaning:
      "The controller's note of a foreground deletion, whose finalizer the garbage collector removes at once.",
  },
  release: {
    key: "kubebundle.dev/release",
    on: "A set's deployments",
    meaning: "The release that it runs.",
  },
  previousRelease: {
    key: "kubebundle.dev/previous-release",
    on: "A set's deployments",
    meaning:
      "The release and Kubernetes version that a rollback would return it to, as `ID@VERSION`. It is removed once the new one is stable and healthy.",
  },
  kubernetesVersion: {
    key: "kubebundle.dev/kubernetes-version",
    on: "A set's deployments",
    meaning: "The version for which its bundle was chosen.",
  },
  soak: {
    key: "kubebundle.dev/soak",
    on: "A set's deployments",
    meaning:
      "Set during a stage's soak, so that restarts are counted. `ID@TIME` asks for the last check, once the soak's time is up.",
  },
  schema: {
    key: "kubebundle.dev/schema",
    on: "kubebundle's CRDs",
    meaning:
      "A number that rises when fields are added; absent means 1. `bundle install` does not lower it unasked.",
  },
  approved: {
    key: "kubebundle.dev/approved",
    on: "BundleDeployment, BundleSet",
    meaning: "Set by `bundle approve`: ids from `status.pendingApprovals`, joined by commas.",
  },
  lastWrite: {
    key: "kubebundle.dev/last-write",
    on: "BundleDeployment",
    meaning:
      "The controller's record of when it last gave the target new content. It shows that a deployment was restored from a backup. Do not keep it in Git.",
  },
  finished: {
    key: "kubebundle.dev/finished",
    on: "BundleDeployment",
    meaning:
      "The controller's record, as JSON, of the revision and the cluster in which `InstallOnce` or `HandOver` has ended.",
  },
  heldBy: {
    key: "kubebundle.dev/held-by",
    on: "BundleDeployment",
    meaning:
      "The controller's record of the shard that holds it: empty once released, and absent for the shard `default`.",
  },
  ownerPrefix: {
    key: "kubebundle.dev/owner-",
    on: "Applied objects",
    meaning:
      "Followed by a hash, one per deployment that owns the object. The value is its namespace and instance. An object without it is never deleted.",
  },
  wishPrefix: {
    key: "kubebundle.dev/wants-",
    on: "Applied objects that several deployments want",
    meaning:
      "Followed by the owner's hash. The value is a hash of the content that it wants. The object changes once all its owners want the same.",
  },
  passedOn: {
    key: "kubebundle.dev/passed-on",
    on: "Applied objects that several deployments want",
    meaning:
      "Its last owner would have deleted it, but another deployment was waiting to own it. That one deletes it if it stops waiting.",
  },
  writtenAs: {
    key: "kubebundle.dev/written-as",
    on: "Flux's objects for a deployment",
    meaning: "A hash of the spec that they were given.",
  },
  keepWhileNodes: {
    key: "kubebundle.dev/keep-while-nodes",
    on: "Applied objects",
    meaning:
      "A range of Kubernetes versions. Once the object has left the bundle, it stays until no node's kubelet is in that range.",
  },
  machineHook: {
    key: "kubebundle.dev/hook",
    on: "A Job in a bundle",
    meaning:
      "`pre-drain` or `pre-terminate`. It is not applied, but run for each Machine that is deleted, with `NODE_NAME` set.",
  },
  hookAfter: {
    key: "kubebundle.dev/hook-after",
    on: "A Machine hook",
    meaning: "The instances, joined by commas, whose hooks at the same point must be over first.",
  },
  hookOnNode: {
    key: "kubebundle.dev/hook-on-node",
    on: "A Machine hook",
    meaning: "`true` runs its pod on the node that is going.",
  },
  hookTimeout: {
    key: "kubebundle.dev/hook-timeout",
    on: "A Machine hook",
    meaning: "A duration, in place of its set's `lifecycle.timeout`.",
  },
  hookOnTimeout: {
    key: "kubebundle.dev/hook-on-timeout",
    on: "A Machine hook",
    meaning: "`Proceed` or `Hold`, in place of its set's `lifecycle.onTimeout`.",
  },
  holdPrefix: {
    key: "hold.kubebundle.dev/",
    on: "Cluster",
    meaning:
      "Followed by a set's name. The controller's record, as JSON, of what that set holds, why and since when.",
  },
  liftHolds: {
    key: "kubebundle.dev/lift-holds",
    on: "Cluster",
    meaning: "A Kubernetes version, or `delete`. No set holds the upgrade to that version, or the deletion.",
  },
  beforeCluster: {
    key: "kubebundle.dev/uninstall-before-cluster",
    on: "A set's deployments",
    meaning: "Set by the controller: the deployment uninstalls although its Cluster is being deleted.",
  },
  hookRun: {
    key: "kubebundle.dev/hook-run",
    on: "A chart's hooks",
    meaning: "Tells which install, upgrade or deletion the object was made for, so that it runs once.",
  },
  resourcePolicy: {
    key: "helm.sh/resource-policy",
    on: "Applied objects",
    meaning: "`keep` is the same as `kubebundle.dev/prune: Never`.",
  },
  wave: {
    key: "kubebundle.dev/wave",
    on: "Applied objects",
    meaning:
      "A whole number; the default is 0. A wave gets new content only once the lower ones are applied and healthy. Deletion goes in reverse.",
  },
  apply: {
    key: "kubebundle.dev/apply",
    on: "Applied objects",
    meaning:
      "`IfAbsent` creates the object if it is missing, and never changes it. `Recreate` deletes it and creates it again when a change is refused only because fields are immutable.",
  },
  prune: {
    key: "kubebundle.dev/prune",
    on: "Applied objects",
    meaning:
      "`Never` keeps the object when it leaves the bundle or the deployment is deleted. `Always` lets a CRD, Namespace, PersistentVolume or PersistentVolumeClaim be deleted. Any other value keeps the object.",
  },
} as const satisfies Record<string, AnnotationDefinition>;

export const FINALIZER = "kubebundle.dev/finalizer";

export const SET_LABEL = "kubebundle.dev/set";
export const CLUSTER_NAME_LABEL = "cluster.x-k8s.io/cluster-name";
export const CLUSTERCTL_LABEL = "clusterctl.cluster.x-k8s.io";
export const DEPLOYMENT_LABEL = "kubebundle.dev/deployment";
export const SHARD_LABEL = "kubebundle.dev/shard";
