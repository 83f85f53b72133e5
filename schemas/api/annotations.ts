export interface AnnotationDefinition {
  key: string;
  /** The objects that have this annotation. */
  on: string;
  meaning: string;
}

/** Every annotation that kubebundle reads or writes. */
export const ANNOTATIONS = {
  requestedAt: {
    key: "reconcile.fluxcd.io/requestedAt",
    on: "Bundle, BundleDeployment, BundleSet",
    meaning:
      "Set this to any new value to reconcile the resource immediately. The controller then copies the value to `status.lastHandledReconcileAt`.",
  },
  deleteForMove: {
    key: "clusterctl.cluster.x-k8s.io/delete-for-move",
    on: "BundleDeployment, BundleSet",
    meaning:
      "Set by `clusterctl move`. The resource is then paused, and deleting it changes nothing in its clusters.",
  },
  paused: {
    key: "cluster.x-k8s.io/paused",
    on: "Cluster, BundleDeployment, BundleSet",
    meaning:
      "Pauses reconciliation, like a Cluster's `spec.paused`: nothing is applied, changed or deleted. The value is ignored.",
  },
  rollout: {
    key: "kubebundle.dev/rollout",
    on: "BundleSet",
    meaning:
      "Set by the controller. The state of the rollout, as JSON: the target release, the stable release, the rollout's number, the completed stages, the current soak and any failure.",
  },
  cascade: {
    key: "kubebundle.dev/cascade",
    on: "BundleSet",
    meaning:
      "Set by the controller to remember that the set is being deleted in the foreground, because the garbage collector removes the `foregroundDeletion` finalizer immediately.",
  },
  release: {
    key: "kubebundle.dev/release",
    on: "A set's deployments",
    meaning: "Set by the controller. The ID of the release that the deployment runs.",
  },
  previousRelease: {
    key: "kubebundle.dev/previous-release",
    on: "A set's deployments",
    meaning:
      "Set by the controller. The rollback target, as `RELEASE_ID@KUBERNETES_VERSION`. The annotation is removed when the new release is stable and the deployment is healthy.",
  },
  kubernetesVersion: {
    key: "kubebundle.dev/kubernetes-version",
    on: "A set's deployments",
    meaning: "Set by the controller. The Kubernetes version for which the set chose the deployment's bundle.",
  },
  soak: {
    key: "kubebundle.dev/soak",
    on: "A set's deployments",
    meaning:
      "Set by the controller during a stage's soak, so that the deployment counts container restarts. When the soak time has elapsed, the value becomes `ID@TIME`, which requests a final health check.",
  },
  schema: {
    key: "kubebundle.dev/schema",
    on: "kubebundle's CRDs",
    meaning:
      "The schema number, which increases when fields are added. A CRD without it has schema 1. `bundle install` replaces a CRD with a lower number only with `--force`.",
  },
  approved: {
    key: "kubebundle.dev/approved",
    on: "BundleDeployment, BundleSet",
    meaning:
      "Set by `bundle approve`. A comma-separated list of the approved IDs from `status.pendingApprovals`.",
  },
  lastWrite: {
    key: "kubebundle.dev/last-write",
    on: "BundleDeployment",
    meaning:
      "Set by the controller. The time when it last applied new content to the target cluster, which it uses to detect that the deployment was restored from a backup. Do not keep this annotation in Git.",
  },
  finished: {
    key: "kubebundle.dev/finished",
    on: "BundleDeployment",
    meaning:
      "Set by the controller when the mode `InstallOnce` or `HandOver` has finished. Records the revision and the cluster, as JSON.",
  },
  heldBy: {
    key: "kubebundle.dev/held-by",
    on: "BundleDeployment",
    meaning:
      "Set by the controller. The shard that currently reconciles the deployment. The value is empty after a shard has released the deployment, and the annotation is absent for the shard `default`.",
  },
  ownerPrefix: {
    key: "kubebundle.dev/owner-",
    on: "Applied objects",
    meaning:
      "A key prefix, followed by a hash. An object has one such annotation for each deployment that owns it, with the deployment's namespace and instance as the value. A deployment never deletes an object that lacks its annotation.",
  },
  desiredHashPrefix: {
    key: "kubebundle.dev/wants-",
    on: "Applied objects that several deployments contain",
    meaning:
      "A key prefix, followed by the hash of an owner. The value is a hash of the content that this owner wants to apply. The object is updated only when all its owners want the same content.",
  },
  passedOn: {
    key: "kubebundle.dev/passed-on",
    on: "Applied objects that several deployments contain",
    meaning:
      "Marks an object that its last owner did not delete, because another deployment was waiting to own it. If that deployment stops waiting for the object, it deletes the object.",
  },
  writtenAs: {
    key: "kubebundle.dev/written-as",
    on: "The Flux objects created for a deployment",
    meaning: "Set by the controller. A hash of the spec that it wrote to the object.",
  },
  keepWhileNodes: {
    key: "kubebundle.dev/keep-while-nodes",
    on: "Applied objects",
    meaning:
      "A range of Kubernetes versions. After the object is removed from the bundle, it is not pruned while any node's kubelet version is in this range.",
  },
  machineHook: {
    key: "kubebundle.dev/hook",
    on: "A Job in a bundle",
    meaning:
      "`pre-drain` or `pre-terminate`. Makes the Job a Machine hook: it is not applied with the bundle, but runs once for each Machine that is deleted, with `NODE_NAME` in its environment.",
  },
  hookAfter: {
    key: "kubebundle.dev/hook-after",
    on: "A Machine hook",
    meaning:
      "A comma-separated list of instances. This hook starts after their hooks for the same point (`pre-drain` or `pre-terminate`) have finished.",
  },
  hookOnNode: {
    key: "kubebundle.dev/hook-on-node",
    on: "A Machine hook",
    meaning: "`true` runs the hook's pod on the node of the Machine that is being deleted.",
  },
  hookTimeout: {
    key: "kubebundle.dev/hook-timeout",
    on: "A Machine hook",
    meaning: "A duration that overrides the set's `lifecycle.timeout` for this hook.",
  },
  hookOnTimeout: {
    key: "kubebundle.dev/hook-on-timeout",
    on: "A Machine hook",
    meaning: "`Proceed` or `Hold`. Overrides the set's `lifecycle.onTimeout` for this hook.",
  },
  holdPrefix: {
    key: "hold.kubebundle.dev/",
    on: "Cluster",
    meaning:
      "Set by the controller. A key prefix, followed by a set's name. The value records, as JSON, which upgrade or deletion the set is blocking, why, and since when.",
  },
  liftHolds: {
    key: "kubebundle.dev/lift-holds",
    on: "Cluster",
    meaning:
      "Set this to a Kubernetes version to stop every set from blocking the upgrade to that version. Set it to `delete` to stop them from blocking the Cluster's deletion.",
  },
  beforeCluster: {
    key: "kubebundle.dev/uninstall-before-cluster",
    on: "A set's deployments",
    meaning:
      "Set by the controller for `lifecycle.deleteBeforeCluster`. The deployment uninstalls its objects even though its Cluster is being deleted.",
  },
  hookRun: {
    key: "kubebundle.dev/hook-run",
    on: "Helm hooks",
    meaning:
      "Identifies the install, upgrade or deletion for which the hook was created, so that the hook runs only once for it.",
  },
  resourcePolicy: {
    key: "helm.sh/resource-policy",
    on: "Applied objects",
    meaning: "`keep` has the same effect as `kubebundle.dev/prune: Never`.",
  },
  wave: {
    key: "kubebundle.dev/wave",
    on: "Applied objects",
    meaning:
      "An integer that orders the objects. The default is 0. New content in a wave is applied only after all lower waves are applied and healthy. Waves are deleted in reverse order.",
  },
  apply: {
    key: "kubebundle.dev/apply",
    on: "Applied objects",
    meaning:
      "`IfAbsent` creates the object if it is missing, and never updates it. `Recreate` deletes the object and creates it again if an update is rejected only because it changes immutable fields.",
  },
  prune: {
    key: "kubebundle.dev/prune",
    on: "Applied objects",
    meaning:
      "`Never` keeps the object when it is removed from the bundle or the deployment is deleted. `Always` allows a CRD, Namespace, PersistentVolume or PersistentVolumeClaim to be deleted; these kinds are kept by default. Any other value keeps the object.",
  },
} as const satisfies Record<string, AnnotationDefinition>;

export const FINALIZER = "kubebundle.dev/finalizer";

export const SET_LABEL = "kubebundle.dev/set";
export const CLUSTER_NAME_LABEL = "cluster.x-k8s.io/cluster-name";
export const CLUSTERCTL_LABEL = "clusterctl.cluster.x-k8s.io";
export const DEPLOYMENT_LABEL = "kubebundle.dev/deployment";
export const SHARD_LABEL = "kubebundle.dev/shard";
