import { type BundleDeployment, hasFinished } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE } from "../../schemas/api/bundle.ts";
import type { Reason } from "../../schemas/api/reasons.ts";
import { findCondition } from "../../schemas/api/resource.ts";
import { groupOf, idKey, idOf, type KubeObject, type ObjectId } from "../../schemas/external/object.ts";
import type { FileTree } from "../../schemas/file-tree.ts";
import type { Claimant, FindClaimant } from "../../src/apply/prune/prune.ts";
import { Failure } from "../../src/base/failure.ts";
import { isSameJson } from "../../src/base/json.ts";
import { hasUnappliedInput } from "../../src/deploy/depends-on.ts";
import { abortsReconcile, optionalRequest } from "../../src/kube/api-error.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { kubeconfigSecretOf } from "../../src/kube/config/secret.ts";
import { CRD, NAMESPACE } from "../../src/kube/resource-types.ts";
import type { ReconcileContext } from "../runtime/reconciler.ts";
import { type DependsOnDeps, readDeploymentLookup } from "./depends-on.ts";
import { bundleKeyOf, bundleRefOf } from "./desired-state.ts";

type Reader = Pick<ReconcileContext, "track" | "addSecrets">;

/** A deployment in its future state, and the name that status messages use for it. */
export interface NextDeployment {
  name: string;
  deployment: BundleDeployment;
}

export interface ClaimDeps extends DependsOnDeps {
  /**
   * Returns the deployments that the newest releases of other sets define for this deployment's Cluster. Absent for a
   * command.
   */
  setClaimants?:
    | ((deployment: BundleDeployment, version: string | undefined, ctx: Reader) => Promise<NextDeployment[]>)
    | undefined;
}

interface Claim extends Claimant {
  covers: (id: ObjectId, claimedBy: string | undefined) => boolean;
}

const REGISTRY_OUTAGES: Reason[] = ["RegistryUnreachable", "RegistryError"];

/**
 * Returns a function that finds the deployment or set that is about to take over an object in the same target. A
 * deployment that has already done so has annotated the object, so only input that is not applied yet is rendered. The
 * rendering happens only when an object is about to be deleted.
 */
export function claimFinder(
  deployment: BundleDeployment,
  api: KubeApi,
  deps: ClaimDeps,
  ctx: Reader,
): FindClaimant {
  let claims: Promise<Claim[]> | undefined;
  return async (id, claimedBy) => {
    claims ??= readClaims(deployment, api, deps, ctx);
    const covering = (await claims).filter(({ covers }) => covers(id, claimedBy));
    return covering.find((claim) => claim.deployment) ?? covering[0];
  };
}

async function readClaims(
  deployment: BundleDeployment,
  api: KubeApi,
  deps: ClaimDeps,
  ctx: Reader,
): Promise<Claim[]> {
  const { metadata, status } = deployment;
  const others = deps.deployments
    .byIndex(targetKeyOf, targetKeyOf(deployment))
    .filter((other) => other.metadata.name !== metadata.name && !other.metadata.deletionTimestamp);
  const lookup = await readDeploymentLookup(
    deployment,
    others.map((other) => other.metadata.name),
    deps,
    ctx,
  );
  const ofSets = (await deps.setClaimants?.(deployment, status?.appliedKubernetesVersion, ctx)) ?? [];
  const alreadyExists = ({ deployment: next }: NextDeployment): boolean =>
    others.some((other) => other.metadata.name === next.metadata.name && isSameJson(other.spec, next.spec));
  const claimants = [
    ...others
      .filter((other) => hasUnappliedInput(other, lookup) || !isSettled(other))
      .map((other) => ({ name: `the deployment ${other.metadata.name}`, deployment: other })),
    ...ofSets.filter((claimant) => !alreadyExists(claimant)),
  ];
  const claims: Claim[] = [];
  for (const claimant of claimants) claims.push(await claimOf(claimant, api, deps, ctx));
  return claims;
}

function targetKeyOf({ metadata, spec }: BundleDeployment): string {
  return `${metadata.namespace}/${kubeconfigSecretOf(spec.target)?.name ?? ""}`;
}

/** A status that is not Ready may come from a backup, so it does not show what is applied. */
function isSettled(deployment: BundleDeployment): boolean {
  return hasFinished(deployment) || findCondition(deployment.status, "Ready")?.status === "True";
}

async function claimOf(
  { name, deployment }: NextDeployment,
  api: KubeApi,
  { bundles, loader }: ClaimDeps,
  ctx: Reader,
): Promise<Claim> {
  const unreadable = `${name}, whose next revision cannot be read`;
  const everything = { description: unreadable, deployment: undefined, covers: () => true };
  ctx.track(BUNDLE.kind, bundleRefOf(deployment));
  const bundle = bundles.get(bundleKeyOf(deployment));
  const isUnreported = bundle && bundle.status?.observedGeneration !== bundle.metadata.generation;
  if (isUnreported) return everything;
  try {
    const { objects, copies, defaultNamespace } = await loader.render(
      deployment,
      deployment.spec.revision,
      api,
      ctx,
    );
    return {
      description: name,
      deployment: deployment.metadata.name,
      covers: coverageOf([...objects, ...copies], defaultNamespace),
    };
  } catch (error) {
    if (abortsReconcile(error)) throw error;
    if (isRegistryOutage(error)) return everything;
    // Broken input may never be fixed, and must not block every prune and uninstall in the cluster. So such a
    // deployment claims only what it claimed before, and the objects that its files appear to contain.
    const files = await optionalRequest(
      loader
        .artifactOf(deployment, deployment.spec.revision, ctx)
        .then((found) => loader.renderCache.files(found.bundle, found.artifact)),
    );
    return {
      description: unreadable,
      deployment: deployment.metadata.name,
      covers: (id, claimedBy) =>
        claimedBy === deployment.metadata.name || (files !== undefined && mentions(files, id, deployment)),
    };
  }
}

/**
 * Guesses whether files that do not render define the object: a file must contain its kind and name, and be able to put
 * it in its namespace.
 */
function mentions(files: FileTree, { kind, namespace, name }: ObjectId, { spec }: BundleDeployment): boolean {
  const { defaultNamespace = "default" } = spec;
  const mayBeDefault = !namespace || defaultNamespace === namespace || defaultNamespace.includes("${");
  return [...files.values()].some(({ data }) => {
    const words = new Set(
      Buffer.from(data)
        .toString()
        .split(/[\s"',{}]+/),
    );
    return words.has(kind) && words.has(name) && (mayBeDefault || words.has(namespace));
  });
}

function isRegistryOutage(error: unknown): boolean {
  return (
    error instanceof Failure && (REGISTRY_OUTAGES.includes(error.reason) || isRegistryOutage(error.cause))
  );
}

/** Matches these objects, and the Namespaces and CRDs whose deletion would delete them too. */
function coverageOf(objects: KubeObject[], defaultNamespace = "default"): Claim["covers"] {
  const ids = objects.map(idOf).map((id) => ({ ...id, namespace: id.namespace || defaultNamespace }));
  // Each object is listed with and without a namespace. That saves a discovery request, because the id to delete
  // already shows its scope.
  const keys = new Set(ids.flatMap((id) => [idKey(id), idKey({ ...id, namespace: "" })]));
  const namespaces = new Set(ids.map(({ namespace }) => namespace));
  const groups = new Set(objects.map(({ apiVersion }) => groupOf(apiVersion)));
  return (id) =>
    keys.has(idKey(id)) ||
    (id.kind === NAMESPACE.kind && namespaces.has(id.name)) ||
    (id.kind === CRD.kind && groups.has(id.name.replace(/^[^.]*\./, "")));
}
