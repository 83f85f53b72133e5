import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE, type Bundle } from "../../schemas/api/bundle.ts";
import { Failure } from "../../src/base/failure.ts";
import { checkDependsOn, type DeploymentLookup } from "../../src/deploy/depends-on.ts";
import { unresolvedFailure } from "../../src/source/resolved.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import type { ReconcileContext } from "../runtime/reconciler.ts";
import { bundleKeyOf, bundleRefOf, type DesiredStateLoader, wantedRevision } from "./desired-state.ts";

export interface DependsOnDeps {
  bundles: Cache<Bundle>;
  deployments: Cache<BundleDeployment>;
  loader: DesiredStateLoader;
}

/**
 * Returns a failure if the Bundle has not resolved its current spec, so the deployment must accept no new input yet. A
 * deployment that pins a revision is not affected.
 */
export function unresolvedBundleFailure(
  deployment: BundleDeployment,
  bundles: Cache<Bundle>,
): Failure | undefined {
  const bundle = deployment.spec.revision ? undefined : bundles.get(bundleKeyOf(deployment));
  return bundle && unresolvedFailure(bundle);
}

/** Returns a failure unless the Bundle has caught up with its spec and `dependsOn` is met. */
export async function findUnmetDependency(
  deployment: BundleDeployment,
  kubernetesVersion: string | undefined,
  deps: DependsOnDeps,
  ctx: Pick<ReconcileContext, "track" | "addSecrets">,
): Promise<Failure | undefined> {
  const lag = unresolvedBundleFailure(deployment, deps.bundles);
  if (lag) return lag;
  const names = (deployment.spec.dependsOn ?? []).map(({ name }) => name);
  return checkDependsOn(
    deployment,
    kubernetesVersion,
    await readDeploymentLookup(deployment, names, deps, ctx),
  );
}

/** Returns a lookup for the other deployments of the namespace. `hasNewerInput` works only for those in `names`. */
export async function readDeploymentLookup(
  { metadata: { namespace } }: BundleDeployment,
  names: string[],
  { bundles, deployments, loader }: DependsOnDeps,
  ctx: Pick<ReconcileContext, "track" | "addSecrets">,
): Promise<DeploymentLookup> {
  const find = (name: string): BundleDeployment | undefined => {
    ctx.track(BUNDLE_DEPLOYMENT.kind, { namespace, name });
    return deployments.get(keyOf({ namespace, name }));
  };
  const latestInputs = new Map<string, string | undefined>();
  for (const other of names.flatMap((name) => find(name) ?? [])) {
    const digest = await loader.inputDigestOf(other, ctx).catch((error: unknown) => {
      // Input that cannot be read has not been applied.
      if (!(error instanceof Failure)) throw error;
      return undefined;
    });
    latestInputs.set(other.metadata.name, digest);
  }
  return {
    find,
    hasNewerInput(other) {
      ctx.track(BUNDLE.kind, bundleRefOf(other));
      const { appliedRevision, appliedInput } = other.status ?? {};
      return (
        (wantedRevision(other, bundles) ?? appliedRevision) !== appliedRevision ||
        unresolvedBundleFailure(other, bundles) !== undefined ||
        (appliedInput !== undefined && appliedInput !== latestInputs.get(other.metadata.name))
      );
    },
  };
}
