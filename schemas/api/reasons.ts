/** Every reason that a condition, an Event or a command's failure can have, with its meaning. */
export const REASONS = {
  Succeeded:
    "The Bundle's artifact is being served, or the revision is applied and healthy in every cluster that should have it.",
  Progressing: "Reconciliation is in progress. The message says what the controller is waiting for.",
  ProgressingWithRetry: "The last attempt failed and will be retried. The Ready condition shows the cause.",
  Suspended: "`spec.suspend` is true, so the resource is not reconciled.",
  InvalidSpec: "The spec, or a command's input, is invalid.",
  UnknownField:
    "The spec has a field or value that this version of the controller does not know. Changes are not applied, but drift in the applied revision is still repaired.",
  SecretUnavailable: "A referenced Secret does not exist, or does not have the required key.",
  LimitExceeded: "The input exceeds a limit. The message names the limit and says how to raise it.",
  AwaitingShard:
    "The shard that the deployment's label names is down, or has not taken over the deployment yet.",
  LeadershipLost:
    "The controller exited because it could not renew its Lease. After a restart it runs as a standby replica.",
  InternalError: "An unexpected error occurred, which is a bug in kubebundle.",

  RegistryUnreachable: "The registry did not respond.",
  RegistryError: "The registry returned an error, or a response that violates the protocol.",
  AuthenticationFailed:
    "The registry or the cluster requires credentials, or rejected the credentials that were sent.",
  ArtifactNotFound: "The repository, tag, digest or blob does not exist.",
  DigestMismatch: "The downloaded data does not match its digest, so it was discarded.",
  UnknownFormat: "The artifact is not in a format that kubebundle can unpack.",
  InvalidArchive: "The archive is damaged, or contains an entry that is unsafe to unpack.",
  VerificationFailed:
    "The artifact has no signature from a trusted key or identity, so it was not downloaded.",
  InvalidKey: "A key or trusted root cannot be read or fetched, so nothing can be verified or signed.",
  AccessDenied:
    "The controller's policy does not allow this registry, address or cloud identity, or it requires signature verification.",
  StorageOperationFailed: "A file could not be read or written on the local disk.",

  BundleNotReady:
    "The Bundle does not exist, or has not yet fetched the artifact that its spec selects. The applied revision stays in place.",
  ArtifactUnavailable: "The Bundle's artifact could not be read. The applied revision stays in place.",
  InvalidManifest: "The bundle's files do not render to a valid set of objects. Nothing was applied.",
  ProgramMissing: "The bundle needs helm or kustomize, and that program cannot be run.",
  HookFailed: "A Helm hook has failed. The hook's object is kept so that you can inspect it.",
  ProvisionerFailed: "The deployment's provisioner reports an error that may be temporary.",
  InvalidKubeconfig:
    "The kubeconfig is malformed, or it comes from a Secret and runs a command or refers to a file.",
  ClusterUnreachable: "The cluster's API server did not respond.",
  ClusterError: "The API server rejected a request.",
  KindNotServed:
    "The cluster does not serve an object's kind, because a CRD is missing or the API version was removed.",
  InventoryUnreadable:
    "The inventory Secret is damaged, or was written by a newer kubebundle version. Nothing is deleted.",
  InstanceConflict: "Another deployment already uses this instance name in the same cluster.",
  OwnershipConflict:
    "Another deployment owns one of the objects and applies different content to it. In an Event on a Bundle, the reason means that the name of the Bundle's ExternalArtifact is already in use.",
  DependencyNotReady:
    "Changes are waiting for a deployment in `dependsOn`. Drift in the applied revision is still repaired.",
  DependentsRemain: "The uninstall is waiting for the deployments that list this deployment in `dependsOn`.",
  DependencyCycle: "The `dependsOn` entries of the deployments form a cycle.",
  ApprovalRequired: "A step is waiting for `bundle approve`. `status.pendingApprovals` describes the step.",
  StoredVersionDropped:
    "A CRD in the bundle drops a version in which the cluster has stored objects. Nothing was applied.",
  TimedOut:
    "The objects made no progress towards health during `spec.timeout`. The deployment keeps waiting, and prunes nothing.",
  HandedOver: "Another tool has taken over objects, so the deployment does not change them any more.",
  Paused:
    "The Cluster or the resource is paused, by the Cluster's `spec.paused` or by Cluster API's annotation. Nothing is reconciled.",
  ClusterNotReady:
    "The Cluster does not exist, is being deleted, or its control plane is not initialised yet.",
  NoBundleFits:
    "None of the set's Bundles supports the cluster's Kubernetes version. The installed add-on stays in place.",
  ClustersNotReady:
    "In some clusters, the set's deployment has failed or the cluster is unreachable. `status.clusters.sample` lists them.",
  MachineHook: "Event only: a Machine hook has started, finished or timed out.",
  HoldTimedOut: "Event only: a lifecycle hold timed out, so the upgrade or deletion was unblocked.",
  AddonsNotReady: "On a Cluster: a set with `lifecycle.reportAvailability` is not Ready in this cluster.",
  RolloutFailed: "The new release failed in a cluster, so the rollout has stopped.",
  RolloutStep: "Event only: a set updated clusters to a release, rolled them back, or stopped managing them.",
  ApplyDelayed:
    "Applying an object failed with an error that may be temporary, such as a webhook that is not running yet. The controller retries.",
  ApplyFailed: "The cluster rejected an object. Nothing is pruned until every object is accepted.",
  HealthCheckFailed:
    "An applied object reports a failure, or a container restarted three times during a soak. Nothing is pruned until the object is healthy.",
  PruneFailed: "An object that should be removed could not be deleted. The object stays in the inventory.",
  Applied: "Event only: objects were created or changed in the cluster.",
  DriftRepaired: "Event only: an object was edited or deleted in the cluster, and has been restored.",
  DriftFight:
    "Event only: another writer keeps changing an object, so the controller waits longer between repairs.",
  Pruned: "Event only: objects were deleted from the cluster, or orphaned and left in it.",
} as const;

export type Reason = keyof typeof REASONS;

/** What an operator can do about each reason. `bundle status`, `bundle ui` and the reference show these. */
export const REMEDIES: Partial<Record<Reason, string>> = {
  InvalidSpec: "Fix the field that the message names.",
  UnknownField: "Upgrade the controller, or remove the field that the message names.",
  SecretUnavailable:
    "Create the Secret with that key in the resource's namespace. The controller notices it immediately.",
  LimitExceeded: "Make the input smaller, or raise the limit with the controller's `--limit`.",
  AwaitingShard:
    "Check that the shard's pods are running. Otherwise remove the shard from `--shards`, or choose another shard with the label `kubebundle.dev/shard`. Put the label on the Cluster if a set created the deployment, and on the deployment if not.",
  LeadershipLost:
    "If this happens again, check whether the API server is slow or the controller needs more CPU.",
  InternalError: "Report the bug, and include the controller's log.",

  RegistryUnreachable:
    "Check the host name, `certSecretRef`, and the proxy settings and egress policy of the controller's pods.",
  RegistryError: "Check the registry's health and rate limits. The controller retries automatically.",
  AuthenticationFailed:
    "Update the credentials in the Bundle's pull Secret, or in the cluster's kubeconfig Secret.",
  ArtifactNotFound:
    "Compare `spec.url` and `spec.ref` with the output of `bundle list REF`, or push the artifact again.",
  DigestMismatch:
    "Check the registry's storage and any caching proxy, and try `bundle pull` from another machine.",
  UnknownFormat:
    "Check the artifact's media types with `bundle inspect REF`, then set `spec.format` or `spec.layerSelector`.",
  InvalidArchive: "Push the files again with `bundle push`.",
  VerificationFailed:
    "Run `bundle verify REF --key KEY` to check the signature. Sign the artifact only if you know where it came from.",
  InvalidKey: "Fix the key or trusted root in the Secret that `spec.verify` refers to.",
  AccessDenied:
    "Change the spec, or ask the controller's administrator about the flag that the message names.",
  StorageOperationFailed:
    "Provide more disk space for the controller's storage folder, or lower `--storage-limit`.",

  BundleNotReady: "Create the Bundle, or fix the problem that the Bundle's status reports.",
  ArtifactUnavailable:
    "Check that the registry still has this revision, and that `--artifact-url` points to the controller that serves the artifacts.",
  InvalidManifest:
    "Reproduce the error with `bundle render REF --cluster NAME`, then fix the files or the values.",
  ProgramMissing: "Put that program on the controller's PATH, or use an image built from the Dockerfile.",
  HookFailed: "Read the hook's log in the cluster, then delete the hook to run it again.",
  ProvisionerFailed: "Check the provisioner's own resource and its log.",
  InvalidKubeconfig: "Put a kubeconfig with an inline token or certificate in the Secret.",
  ClusterUnreachable:
    "Check the control plane, and the network route from the controller to it. The controller retries automatically.",
  ClusterError:
    "If the request was forbidden, grant the permission to the kubeconfig's user or to `spec.serviceAccountName`.",
  KindNotServed:
    "Add the add-on that installs the CRD to `dependsOn`, or use an API version that the cluster serves.",
  InventoryUnreadable:
    "Upgrade the controller, or restore the Secret. If you delete the Secret, the deployment starts a new inventory and does not prune the objects that only the old one listed.",
  InstanceConflict:
    "Give one of the two deployments a different `spec.instance`, or delete one with `deletionPolicy: Orphan`.",
  OwnershipConflict: "Remove the object from one of the bundles, or give it the same content in both.",
  DependencyNotReady: "Run `bundle status` on the dependency that the message names.",
  DependentsRemain:
    "Delete those deployments too, remove this deployment from their `dependsOn`, or set `deletionPolicy: Orphan`.",
  DependencyCycle: "Remove one of the `dependsOn` entries in the cycle.",
  ApprovalRequired: "Read `status.pendingApprovals`, then run `bundle approve` on this resource.",
  StoredVersionDropped:
    "Migrate the stored objects and update the CRD's `status.storedVersions`, or keep that version in the CRD.",
  TimedOut: "Check the pods and Events of the object that the message names, or raise `spec.timeout`.",
  Paused: "Unpause the Cluster, or remove the `cluster.x-k8s.io/paused` annotation.",
  ClusterNotReady: "Check the Cluster's progress with `clusterctl describe cluster NAME`.",
  NoBundleFits: "Add a bundle for that Kubernetes version to `spec.bundles`.",
  ClustersNotReady: "Check the set's deployments that are not Ready.",
  AddonsNotReady: "Run `bundle status` on the set that the message names.",
  RolloutFailed: "Push a fix, or fix the cluster and retry the same release with `bundle approve`.",
  ApplyDelayed: "If the error continues, check the webhook or the API that the message names.",
  ApplyFailed:
    "Fix the object in the bundle or with a patch. `bundle plan` shows such errors before you push.",
  HealthCheckFailed: "Check the pods and Events of the object that the message names.",
  PruneFailed:
    "Check for a missing permission, a webhook that blocks the deletion, or a finalizer on that object.",
  DriftFight: "Stop the other writer, or add the field to `ignoreFields`.",
};

/**
 * What the reason of a deployment that is not Ready says about its future.
 *
 * - `waiting`: an event ends it, so it is neither a failure nor retried.
 * - `transient`: it often ends by itself within seconds, for example when an operator has started.
 * - `unreachable`: the cluster cannot be used, which says nothing about the release.
 * - `failed`: the content itself does not work in this cluster.
 */
export type ReasonClass = "waiting" | "transient" | "unreachable" | "failed";

export const REASON_CLASSES: Partial<Record<Reason, ReasonClass>> = {
  Progressing: "waiting",
  ClusterNotReady: "waiting",
  BundleNotReady: "waiting",
  DependencyNotReady: "waiting",
  DependentsRemain: "waiting",
  ApprovalRequired: "waiting",
  UnknownField: "waiting",
  KindNotServed: "transient",
  ApplyDelayed: "transient",
  ClusterUnreachable: "unreachable",
  AuthenticationFailed: "unreachable",
  InvalidKubeconfig: "unreachable",
  ApplyFailed: "failed",
  HookFailed: "failed",
  HealthCheckFailed: "failed",
  StoredVersionDropped: "failed",
  TimedOut: "failed",
};
