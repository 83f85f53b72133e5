import type { Reason } from "./reasons.ts";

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
