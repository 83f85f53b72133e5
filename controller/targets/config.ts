import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { type Owner, ownerOf } from "../../src/apply/ownership/owner.ts";
import { digestOf } from "../../src/base/digest.ts";
import { Failure } from "../../src/base/failure.ts";
import type { ClusterConfig } from "../../src/kube/config/cluster-config.ts";
import { parseUntrustedKubeconfig } from "../../src/kube/config/kubeconfig.ts";
import { kubeconfigFromSecret, kubeconfigSecretOf } from "../../src/kube/config/secret.ts";
import { type ObjectReader, readReferenced } from "../runtime/object-reader.ts";
import type { ReconcileContext } from "../runtime/reconciler.ts";

/** How to reach a deployment's cluster. */
export interface TargetConfig {
  /** Identifies the credentials, so that targets with the same credentials share a connection. */
  source: string;
  config: () => ClusterConfig;
  impersonate?: string | undefined;
}

export interface TargetRef {
  metadata: { namespace: string; name: string };
  spec: Pick<BundleDeployment["spec"], "target" | "serviceAccountName">;
}

export type ResolveTarget = (
  deployment: TargetRef,
  ctx: Pick<ReconcileContext, "track">,
) => Promise<TargetConfig>;

export interface TargetResolverDeps {
  secrets: ObjectReader;
  /** The management cluster, if there is one. */
  local?: ClusterConfig;
  allowLinkLocal?: boolean | undefined;
}

export function targetResolver({ secrets, local, allowLinkLocal }: TargetResolverDeps): ResolveTarget {
  return async (deployment, ctx) => {
    const { namespace } = deployment.metadata;
    const account = serviceAccountOf(deployment);
    const impersonate = account && `system:serviceaccount:${namespace}:${account}`;
    const reference = kubeconfigSecretOf(deployment.spec.target);
    if (!reference && local) return { source: "local", config: () => local, impersonate };
    if (!reference)
      throw new Failure("InvalidSpec", "there is no management cluster here; set another spec.target");

    const { name, key } = reference;
    const origin = `the Secret ${namespace}/${name}`;
    const secret = await readReferenced(secrets, namespace, name, ctx);
    if (!secret && deployment.spec.target.cluster)
      throw new Failure(
        "ClusterNotReady",
        `${origin}, in which Cluster API keeps the kubeconfig, does not exist`,
      );
    const kubeconfig = kubeconfigFromSecret(secret, key, origin);
    const config = (): ClusterConfig => ({
      ...parseUntrustedKubeconfig(kubeconfig, origin, { allowLinkLocal }),
      forgetCredentials: () => secrets.invalidate?.({ namespace, name }),
    });
    return { source: `${origin} ${digestOf(kubeconfig)}`, config, impersonate };
  };
}

/**
 * Returns the ServiceAccount to impersonate. A local target always has one, so that a tenant never gets the
 * controller's own permissions.
 */
export function serviceAccountOf({ spec }: TargetRef): string | undefined {
  return spec.serviceAccountName ?? (spec.target.local && "default");
}

export function ownerFor(deployment: BundleDeployment): Owner {
  const { metadata, spec } = deployment;
  const stated = spec.inventoryNamespace
    ?.replaceAll("${CLUSTER_NAMESPACE}", metadata.namespace)
    .replaceAll("${CLUSTER_NAME}", spec.target.cluster?.name ?? "${CLUSTER_NAME}");
  return ownerOf(
    metadata.namespace,
    spec.instance ?? metadata.name,
    stated ?? (serviceAccountOf(deployment) && metadata.namespace),
  );
}
