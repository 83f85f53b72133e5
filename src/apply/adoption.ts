import type { KubeObject, ManagedFieldsEntry } from "../../schemas/object.ts";
import { fieldsOverlap, mergeEntries, RELEASED_MANAGER } from "./managed-fields.ts";
import { appliedEntry, type Owner } from "./owner.ts";

/**
 * Tools that install whole objects. Editors such as `kubectl-rollout` and `kubectl-scale` are left out:
 * taking their fields would undo a restart, which restarts the pods again.
 */
const INSTALLERS = new Set([
  ...["kubectl", "kubectl-client-side-apply", "kubectl-create", "kubectl-replace", "kubectl-last-applied"],
  ...["before-first-apply", "helm", "kubeadm"],
]);
/** A ClusterResourceSet writes under this name, but so do many operators that only add a field. */
const CLUSTER_API_MANAGER = "manager";

/**
 * The entries that make the installer's fields ours, so that those which the bundle lacks really go.
 * Takes the object just after our apply, and gives undefined if there is nothing to take over.
 */
export function adoptedEntries(
  applied: KubeObject,
  owner: Owner,
  isFirstTime: boolean,
): ManagedFieldsEntry[] | undefined {
  const ours = appliedEntry(applied, owner);
  if (!ours) return undefined;
  const all = applied.metadata.managedFields ?? [];
  const isInstaller = ({ manager = "", fieldsV1 = {} }: ManagedFieldsEntry): boolean =>
    INSTALLERS.has(manager) ||
    (manager === CLUSTER_API_MANAGER && fieldsOverlap(fieldsV1, ours.fieldsV1 ?? {}));
  const installers = all.filter(
    (entry) =>
      !entry.subresource && (entry.manager === RELEASED_MANAGER || (isFirstTime && isInstaller(entry))),
  );
  return installers.length > 0 ? mergeEntries(all, [ours, ...installers], ours) : undefined;
}
