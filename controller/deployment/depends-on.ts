import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE, type Bundle } from "../../schemas/api/bundle.ts";
import { Failure } from "../../src/base/failure.ts";
import { type Neighbours, requirePrerequisites } from "../../src/deploy/depends-on.ts";
import { whyUnresolved } from "../../src/source/resolved.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import type { Pass } from "../runtime/reconciler.ts";
import { bundleKeyOf, type Contents, wantedRevision } from "./desired-state.ts";

export interface DependencySources {
  bundles: Cache<Bundle>;
  deployments: Cache<BundleDeployment>;
  contents: Contents;
}

/** Why a deployment that follows its Bundle must take no new input yet. A pinned one names its revision itself. */
export function whyBundleLags(deployment: BundleDeployment, bundles: Cache<Bundle>): Failure | undefined {
  const bundle = deployment.spec.revision ? undefined : bundles.get(bundleKeyOf(deployment));
  return bundle && whyUnresolved(bundle);
}

/** Fails unless new input may go: the Bundle has caught up with its spec, and `dependsOn` is met. */
export async function awaitDependencies(
  deployment: BundleDeployment,
  kubernetesVersion: string | undefined,
  sources: DependencySources,
  pass: Pick<Pass, "dependOn" | "conceal">,
): Promise<void> {
  const lag = whyBundleLags(deployment, sources.bundles);
  if (lag) throw lag;
  const names = (deployment.spec.dependsOn ?? []).map(({ name }) => name);
  requirePrerequisites(deployment, kubernetesVersion, await readNeighbours(deployment, names, sources, pass));
}

/** The other deployments of the namespace. Only those of these names can be asked about their input. */
export async function readNeighbours(
  { metadata: { namespace } }: BundleDeployment,
  names: string[],
  { bundles, deployments, contents }: DependencySources,
  pass: Pick<Pass, "dependOn" | "conceal">,
): Promise<Neighbours> {
  const find = (name: string): BundleDeployment | undefined => {
    pass.dependOn(BUNDLE_DEPLOYMENT.kind, name);
    return deployments.get(keyOf({ namespace, name }));
  };
  const latestInputs = new Map<string, string | undefined>();
  for (const other of names.flatMap((name) => find(name) ?? [])) {
    const digest = await contents.inputDigestOf(other, pass).catch((error: unknown) => {
      // Input that cannot be read has not been applied.
      if (!(error instanceof Failure)) throw error;
      return undefined;
    });
    latestInputs.set(other.metadata.name, digest);
  }
  return {
    find,
    hasNewerInput(other) {
      pass.dependOn(BUNDLE.kind, other.spec.bundleRef.name);
      const { appliedRevision, appliedInput } = other.status ?? {};
      return (
        (wantedRevision(other, bundles) ?? appliedRevision) !== appliedRevision ||
        whyBundleLags(other, bundles) !== undefined ||
        (appliedInput !== undefined && appliedInput !== latestInputs.get(other.metadata.name))
      );
    },
  };
}
