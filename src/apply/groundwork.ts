import { hasStatus, isAbsent } from "../kube/api-error.ts";
import { type KubeApi, resourcePath } from "../kube/api.ts";
import { NAMESPACE, SERVICE } from "../kube/types.ts";

/** A new API server answers before it has made this Service. One who may not look goes on. */
export function hasOwnService(api: KubeApi): Promise<boolean> {
  return api
    .getRecent(resourcePath(SERVICE, { namespace: "default", name: "kubernetes" }))
    .then(Boolean, (error: unknown) => {
      if (isAbsent(error)) return false;
      if (!hasStatus(error, 403)) throw error;
      return true;
    });
}

/** It is not made ours: adopting one that exists would strip its labels, such as its Pod Security level. */
export async function ensureNamespace(api: KubeApi, name: string): Promise<void> {
  if (await api.get(NAMESPACE, { name })) return;
  await api
    .create(NAMESPACE, { apiVersion: NAMESPACE.apiVersion, kind: NAMESPACE.kind, metadata: { name } })
    .catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
    });
}
