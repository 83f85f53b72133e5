import type { BundleDeploymentSpec } from "../../../schemas/api/bundle-deployment.ts";
import type { KubeObject } from "../../../schemas/external/object.ts";
import { Failure, listSome } from "../../base/failure.ts";
import { valueAt } from "../../base/json.ts";
import { secretValue } from "../resource-types.ts";

/**
 * Returns the Secret that holds a target's kubeconfig, or undefined for a local target. Cluster API names that Secret
 * `<cluster>-kubeconfig`.
 */
export function kubeconfigSecretOf({
  cluster,
  kubeConfig,
}: BundleDeploymentSpec["target"]): { name: string; key?: string | undefined } | undefined {
  return cluster ? { name: `${cluster.name}-kubeconfig` } : kubeConfig?.secretRef;
}

/** Without a key, it tries `value`, as Cluster API writes it, and then `value.yaml`, as Flux does. */
export function kubeconfigFromSecret(
  secret: KubeObject | undefined,
  key: string | undefined,
  secretDescription: string,
): string {
  if (!secret) throw new Failure("SecretUnavailable", `${secretDescription} does not exist; create it`);
  const kubeconfig = key
    ? secretValue(secret, key)
    : (secretValue(secret, "value") ?? secretValue(secret, "value.yaml"));
  if (kubeconfig) return kubeconfig.toString();
  const keys = listSome(Object.keys(valueAt(secret, "data") ?? {})) || "none";
  throw new Failure(
    "SecretUnavailable",
    `${secretDescription} has no key "${key ?? "value"}" (its keys: ${keys}); set secretRef.key`,
  );
}
