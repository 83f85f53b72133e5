import { type BundleDeployment, hasFinished } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE } from "../../schemas/api/bundle.ts";
import type { Reason } from "../../schemas/api/reasons.ts";
import { findCondition } from "../../schemas/api/resource.ts";
import { groupOf, idKey, idOf, type KubeObject, type ObjectId } from "../../schemas/external/object.ts";
import type { FileTree } from "../../schemas/file-tree.ts";
import type { Claimant, FindClaimant } from "../../src/apply/prune/prune.ts";
import { Failure } from "../../src/base/failure.ts";
import { isSameJson } from "../../src/base/json.ts";
import { isBehindItsInput } from "../../src/deploy/depends-on.ts";
import { abortsReconcile, unlessRefused } from "../../src/kube/api-error.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { kubeconfigSecretOf } from "../../src/kube/config/secret.ts";
import { CRD, NAMESPACE } from "../../src/kube/resource-types.ts";
import type { ReconcileContext } from "../runtime/reconciler.ts";
import { type DependsOnDeps, readDeploymentLookup } from "./depends-on.ts";
import { bundleKeyOf, bundleRefOf } from "./desired-state.ts";

type Reader = Pick<ReconcileContext, "track" | "addSecrets">;

/** A deployment as it is going to be, and how a status names it. */
export interface NextDeployment {
  name: string;
  deployment: BundleDeployment;
}

export interface ClaimSources extends DependsOnDeps {
  /** What the newest releases of other sets have for the deployment's Cluster. Absent for a command. */
  setClaimants?:
    | ((deployment: BundleDeployment, version: string | undefined, ctx: Reader) => Promise<NextDeployment[]>)
    | undefined;
}

interface Claim extends Claimant {
  covers: (id: ObjectId, claimedBy: string | undefined) => boolean;
}

const REGISTRY_OUTAGES: Reason[] = ["RegistryUnreachable", "RegistryError"];

/**
 * Finds who is about to take an object over in the same target. One that has done so has marked the object itself, so
 * only input that is still to be applied is rendered, and only once something is about to be deleted.
 */
export function claimFinder(
  deployment: BundleDeployment,
  api: KubeApi,
  sources: ClaimSources,
  ctx: Reader,
): FindClaimant {
  let claims: Promise<Claim[]> | undefined;
  return async (id, claimedBy) => {
    const covering = (await (claims ??= readClaims(deployment, api, sources, ctx))).filter(({ covers }) =>
      covers(id, claimedBy),
    );
    return covering.find((claim) => claim.deployment) ?? covering[0];
  };
}

async function readClaims(
  deployment: BundleDeployment,
  api: KubeApi,
  sources: ClaimSources,
  ctx: Reader,
): Promise<Claim[]> {
  const { metadata, status } = deployment;
  const others = sources.deployments
    .byIndex(targetKeyOf, targetKeyOf(deployment))
    .filter((other) => other.metadata.name !== metadata.name && !other.metadata.deletionTimestamp);
  const neighbours = await readDeploymentLookup(
    deployment,
    others.map((other) => other.metadata.name),
    sources,
    ctx,
  );
  const ofSets = (await sources.setClaimants?.(deployment, status?.appliedKubernetesVersion, ctx)) ?? [];
  const isPresent = ({ deployment: next }: NextDeployment): boolean =>
    others.some((other) => other.metadata.name === next.metadata.name && isSameJson(other.spec, next.spec));
  const claimants = [
    ...others
      .filter((other) => isBehindItsInput(other, neighbours) || !isSettled(other))
      .map((other) => ({ name: `the deployment ${other.metadata.name}`, deployment: other })),
    ...ofSets.filter((claimant) => !isPresent(claimant)),
  ];
  const claims: Claim[] = [];
  for (const claimant of claimants) claims.push(await claimOf(claimant, api, sources, ctx));
  return claims;
}

function targetKeyOf({ metadata, spec }: BundleDeployment): string {
  return `${metadata.namespace}/${kubeconfigSecretOf(spec.target)?.name ?? ""}`;
}

/** A status that is not Ready may be one from a backup, which says nothing about what is applied. */
function isSettled(deployment: BundleDeployment): boolean {
  return hasFinished(deployment) || findCondition(deployment.status, "Ready")?.status === "True";
}

async function claimOf(
  { name, deployment }: NextDeployment,
  api: KubeApi,
  { bundles, loader }: ClaimSources,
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
    // Broken input may stay so for ever, and must not stop every prune and uninstall in the cluster. It keeps what was
    // claimed before, and what its files appear to hold.
    const files = await unlessRefused(
      loader
        .artifactOf(deployment, deployment.spec.revision, ctx)
        .then((found) => loader.renderings.files(found.bundle, found.artifact)),
    );
    return {
      description: unreadable,
      deployment: deployment.metadata.name,
      covers: (id, claimedBy) =>
        claimedBy === deployment.metadata.name || (files !== undefined && mentions(files, id, deployment)),
    };
  }
}

/** For files that do not render: whether one has the object's kind and name, and could put it in its namespace. */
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

/** These objects, and the Namespaces and CRDs whose deletion would take them along. */
function coverageOf(objects: KubeObject[], defaultNamespace = "default"): Claim["covers"] {
  const ids = objects.map(idOf).map((id) => ({ ...id, namespace: id.namespace || defaultNamespace }));
  // Whether a kind has namespaces is not asked: an id to delete tells that itself.
  const keys = new Set(ids.flatMap((id) => [idKey(id), idKey({ ...id, namespace: "" })]));
  const namespaces = new Set(ids.map(({ namespace }) => namespace));
  const groups = new Set(objects.map(({ apiVersion }) => groupOf(apiVersion)));
  return (id) =>
    keys.has(idKey(id)) ||
    (id.kind === NAMESPACE.kind && namespaces.has(id.name)) ||
    (id.kind === CRD.kind && groups.has(id.name.replace(/^[^.]*\./, "")));
}
