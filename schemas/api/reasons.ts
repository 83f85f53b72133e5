/** Every reason that a condition, an Event or a command's failure can carry, with what it means. */
export const REASONS = {
  Succeeded:
    "The Bundle's artifact is served, or the revision is applied and healthy in every cluster that should have it.",
  Progressing: "Work is under way. The message names what is awaited.",
  ProgressingWithRetry: "The last attempt failed and will be repeated. The Ready condition has the cause.",
  Suspended: "`spec.suspend` is true, so nothing is done.",
  InvalidSpec: "The spec, or a command's input, cannot be used as written.",
  UnknownField:
    "The spec has a field or value that is newer than the controller. New input waits, and what is applied is still repaired.",
  SecretUnavailable: "A referenced Secret is missing, or lacks the key that is needed.",
  LimitExceeded: "The input is past one of the limits. The message names it and how to raise it.",
  AwaitingShard: "The shard that its label names is down, or has not taken it over yet.",
  LeadershipLost: "The controller ends with this when it cannot keep its Lease. Restarted, it stands by.",
  InternalError: "A fault in kubebundle itself.",

  RegistryUnreachable: "No answer came from the registry.",
  RegistryError: "The registry answered with an error or with something that breaks the protocol.",
  AuthenticationFailed: "The registry or the cluster wants credentials, or refused those that were given.",
  ArtifactNotFound: "The repository, tag, digest or blob does not exist.",
  DigestMismatch: "Downloaded bytes do not match their digest, so they were thrown away.",
  UnknownFormat: "No unpack driver reads this artifact.",
  InvalidArchive: "The archive is damaged, or holds an entry that is unsafe to unpack.",
  VerificationFailed: "The artifact has no signature by a trusted key or identity, so it was not downloaded.",
  InvalidKey: "A key or trusted root cannot be read or fetched, so nothing can be verified or signed.",
  AccessDenied:
    "The operator's policy forbids this registry, address, cloud identity or lack of verification.",
  StorageOperationFailed: "A file could not be read or written on the local disk.",

  BundleNotReady:
    "The Bundle does not exist, or has not yet fetched what its spec names. What is applied stays as it is.",
  ArtifactUnavailable: "The Bundle's artifact could not be read. What is applied stays as it is.",
  InvalidManifest: "The bundle's files do not give a valid set of objects. Nothing was written.",
  ProgramMissing: "The bundle needs helm or kustomize, and that cannot be run here.",
  HookFailed: "A Helm hook has failed. It is kept to be looked at.",
  ProvisionerFailed: "The deployment's provisioner reports an error that may pass.",
  InvalidKubeconfig: "The kubeconfig is malformed, or one from a Secret runs a command or names a file.",
  ClusterUnreachable: "No answer came from the cluster's API server.",
  ClusterError: "The API server refused a request.",
  KindNotServed: "The cluster does not serve an object's kind: a CRD is missing or the API version is gone.",
  InventoryUnreadable: "The inventory Secret is damaged or comes from a later release. Nothing is deleted.",
  InstanceConflict: "Another deployment already uses this instance name in the same cluster.",
  OwnershipConflict:
    "Another deployment owns one of the objects and wants different content. As an Event on a Bundle: its ExternalArtifact's name is taken.",
  DependencyNotReady: "New input waits for a deployment in `dependsOn`. What is applied is still repaired.",
  DependentsRemain: "An uninstall waits for the deployments that name this one in `dependsOn`.",
  DependencyCycle: "Deployments depend on each other in a circle.",
  ApprovalRequired:
    "A step waits for `bundle approve`. `status.pendingApprovals` lists what would be approved.",
  StoredVersionDropped: "A CRD lacks a version in which the cluster has stored objects. Nothing was written.",
  TimedOut: "Nothing has got closer to health for `spec.timeout`. Nothing is pruned, and the wait goes on.",
  HandedOver: "Another tool has taken over objects, and they are no longer touched.",
  Paused: "The Cluster, or the resource itself, is paused in Cluster API's way, so nothing is done.",
  ClusterNotReady:
    "The Cluster does not exist, is being deleted, or its control plane is not initialised yet.",
  NoBundleFits: "No bundle of the set is for the cluster's Kubernetes version. What runs there is kept.",
  ClustersNotReady:
    "The set's deployment has failed or is out of reach in some clusters. `status.clusters.sample` names them.",
  MachineHook: "Event only: a Machine's hook has started, ended, or run out of time.",
  HoldTimedOut: "Event only: an upgrade or a deletion was let go because its hold ran out of time.",
  AddonsNotReady: "On a Cluster: a set that reports its availability is not Ready there.",
  RolloutFailed: "A cluster failed with the new release, so the rollout has stopped.",
  RolloutStep: "Event only: a set gave clusters a release, took one back, or let go of clusters.",
  ApplyDelayed:
    "An object met an error that may pass, such as a webhook that is not up yet. It is tried again.",
  ApplyFailed: "The cluster refused an object. Nothing is pruned until every object is accepted.",
  HealthCheckFailed:
    "An applied object reports a failure, or a container restarted three times during a soak. Nothing is pruned until it is healthy.",
  PruneFailed: "An object that is no longer wanted could not be deleted. It stays in the inventory.",
  Applied: "Event only: objects were created or changed in the cluster.",
  DriftRepaired: "Event only: an object was edited or deleted in the cluster, and has been put back.",
  DriftFight: "Event only: something keeps changing an object back, so repairs are slowing down.",
  Pruned: "Event only: objects were deleted from the cluster, or released and left in it.",
} as const;

export type Reason = keyof typeof REASONS;

/** What an operator can do next about a reason. `bundle status`, `bundle ui` and the manual all show these. */
export const REMEDIES: Partial<Record<Reason, string>> = {
  InvalidSpec: "Mend the field that the message names.",
  UnknownField: "Upgrade the controller, or remove the field that the message names.",
  SecretUnavailable:
    "Create the Secret, with that key, in the resource's own namespace. It is noticed at once.",
  LimitExceeded: "Make the input smaller, or raise the limit with the controller's `--limit`.",
  AwaitingShard:
    "Check that this shard's pods run, or take it out of `--shards`, or name another in the label `kubebundle.dev/shard`: on the Cluster if a set made the deployment, and otherwise on the deployment.",
  LeadershipLost: "If it recurs, look for a slow API server or a controller that is short of CPU.",
  InternalError: "Report it, with the controller's log.",

  RegistryUnreachable:
    "Check the host name, the proxy and egress policy of the controller's pods, and `certSecretRef`.",
  RegistryError: "Look at the registry's health and rate limits. It is tried again by itself.",
  AuthenticationFailed: "Renew the Bundle's pull Secret, or the cluster's kubeconfig Secret.",
  ArtifactNotFound: "Compare `spec.url` and `spec.ref` with `bundle list REF`, or push it again.",
  DigestMismatch: "Suspect the registry's storage or a caching proxy, and try `bundle pull` from elsewhere.",
  UnknownFormat: "See what it is with `bundle inspect REF`, then set `spec.format` or `spec.layerSelector`.",
  InvalidArchive: "Push the files again with `bundle push`.",
  VerificationFailed: "Try `bundle verify REF --key KEY`. Sign it only if you know where it came from.",
  InvalidKey: "Mend the key or trusted root in the Secret of `spec.verify`.",
  AccessDenied: "Change the spec, or ask the operator about the flag that the message names.",
  StorageOperationFailed: "Give the controller's storage folder more room, or lower `--storage-limit`.",

  BundleNotReady: "Create the Bundle, or mend what its own status reports.",
  ArtifactUnavailable:
    "Check that the registry still has this revision, and that `--artifact-url` reaches the source.",
  InvalidManifest: "Reproduce it with `bundle render REF --cluster NAME`, then mend the files or the values.",
  ProgramMissing: "Put that program on the controller's PATH, or use an image built from the Dockerfile.",
  HookFailed: "Read the hook's log in the cluster, then delete the hook to run it again.",
  ProvisionerFailed: "Look at the provisioner's own resource and log.",
  InvalidKubeconfig: "Give the Secret a kubeconfig with an inline token or certificate.",
  ClusterUnreachable:
    "Check the control plane and the route to it from the controller. It is tried again by itself.",
  ClusterError:
    "If it says forbidden, grant that right to the kubeconfig's user or to `spec.serviceAccountName`.",
  KindNotServed:
    "Name the add-on that brings the CRD in `dependsOn`, or use an API version that the cluster serves.",
  InventoryUnreadable:
    "Upgrade the controller or restore the Secret. Deleting it starts afresh, and forgets what was to be pruned.",
  InstanceConflict:
    "Give one of the two another `spec.instance`, or delete it with `deletionPolicy: Orphan`.",
  OwnershipConflict: "Take the object out of one bundle, or give both the same content.",
  DependencyNotReady: "Run `bundle status` on the dependency that the message names.",
  DependentsRemain:
    "Delete those deployments too, or remove this one from their `dependsOn`, or set `deletionPolicy: Orphan`.",
  DependencyCycle: "Remove one `dependsOn` entry of the circle.",
  ApprovalRequired: "Read `status.pendingApprovals`, then run `bundle approve` on this resource.",
  StoredVersionDropped:
    "Migrate the stored objects and update the CRD's `status.storedVersions`, or keep that version in the CRD.",
  TimedOut: "Look at the pods and Events of the object that the message names, or raise `spec.timeout`.",
  Paused: "Unpause the Cluster, or remove the `cluster.x-k8s.io/paused` annotation.",
  ClusterNotReady: "Follow it with `clusterctl describe cluster NAME`.",
  NoBundleFits: "Add a bundle for that Kubernetes version to `spec.bundles`.",
  ClustersNotReady: "Start with the deployments that are not Ready.",
  AddonsNotReady: "Run `bundle status` on the set that the message names.",
  RolloutFailed: "Push a fix, or mend the cluster and try the same release again with `bundle approve`.",
  ApplyDelayed: "If it lasts, look at the webhook or the API that the message names.",
  ApplyFailed:
    "Mend the object in the bundle or with a patch. `bundle plan` shows the refusal before a push.",
  HealthCheckFailed: "Look at the pods and Events of the object that the message names.",
  PruneFailed: "Look for a missing right, a webhook or a finalizer on that object.",
  DriftFight: "Stop the other writer, or leave the field to it with `ignoreFields`.",
};
