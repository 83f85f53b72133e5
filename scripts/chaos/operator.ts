import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE, type Bundle } from "../../schemas/api/bundle.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import { listAll } from "../../src/kube/watch.ts";
import type { Environment } from "./environment.ts";

/**
 * After a restore, a cluster may run a revision that its deployment will never select again, because the tag has moved.
 * This approves such a deployment as an operator would: only once it selects the newest revision that was pushed.
 */
export async function approveNewest(env: Environment): Promise<void> {
  const { api } = env.management.cluster;
  const bundles = (await listAll(api, { type: BUNDLE })).objects as unknown as Bundle[];
  const deployments = (await listAll(api, { type: BUNDLE_DEPLOYMENT }))
    .objects as unknown as BundleDeployment[];
  const isCurrent = ({ metadata, status }: Bundle): boolean =>
    status?.artifact?.revision.endsWith(env.lastPushed.get(metadata.name) ?? "") ?? false;
  if (!bundles.every(isCurrent)) return;
  for (const { metadata, spec, status } of deployments) {
    const newest = bundles.find((bundle) => bundle.metadata.name === spec.bundleRef.name)?.status?.artifact
      ?.revision;
    const [approval] = status?.pendingApprovals ?? [];
    if (!newest || !approval?.message.includes(newest) || !approval.message.includes("newer state")) continue;
    const annotations = { [ANNOTATIONS.approved.key]: approval.id };
    await api.patch(BUNDLE_DEPLOYMENT, metadata, { metadata: { annotations } }).catch((error: unknown) => {
      if (!hasStatus(error, 404)) throw error;
    });
  }
}
