import type { BundleDeployment } from "../../schemas/bundle-deployment.ts";
import { BUNDLE } from "../../schemas/bundle.ts";
import { groupOf, idKey, idOf, type KubeObject, type ObjectId } from "../../schemas/object.ts";
import type { Reason } from "../../schemas/reasons.ts";
import type { FindClaimant } from "../../src/apply/prune.ts";
import { Failure } from "../../src/failure.ts";
import { isBehindItsInput } from "../../src/fleet/prerequisites.ts";
import { isSameJson } from "../../src/json.ts";
import { isClusterWide } from "../../src/kube/api-error.ts";
import type { KubeApi } from "../../src/kube/api.ts";
import { kubeconfigSecretOf } from "../../src/kube/kubeconfig-secret.ts";
import { CRD, NAMESPACE } from "../../src/kube/types.ts";
import type { Pass } from "../runtime/reconciler.ts";
import { bundleKeyOf } from "./contents.ts";
import { type DependencySources, readNeighbours } from "./dependencies.ts";

type Reader = Pick<Pass, "dependOn" | "conceal">;

/** A deployment as it is going to be, and how a status names it. */
export interface Claimant {
  name: string;
  deployment: BundleDeployment;
}

export interface ClaimSources extends DependencySources {
  /** What the newest releases of other sets have for the deployment's Cluster. Absent for a command. */
  setClaimants?:
    | ((deployment: BundleDeployment, version: string | undefined, pass: Reader) => Promise<Claimant[]>)
    | undefined;
}

interface Claim {
  name: string;
  covers: (id: ObjectId) => boolean;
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
  pass: Reader,
): FindClaimant {
  let claims: Promise<Claim[]> | undefined;
  return async (id) =>
    (await (claims ??= readClaims(deployment, api, sources, pass))).find(({ covers }) => covers(id))?.name;
}

async function readClaims(
  deployment: BundleDeployment,
  api: KubeApi,
  sources: ClaimSources,
  pass: Reader,
): Promise<Claim[]> {
  const { metadata, spec, status } = deployment;
  const others = [...sources.deployments.values()].filter(
    (other) =>
      other.metadata.namespace === metadata.namespace &&
      other.metadata.name !== metadata.name &&
      !other.metadata.deletionTimestamp &&
      kubeconfigSecretOf(other.spec.target)?.name === kubeconfigSecretOf(spec.target)?.name,
  );
  const neighbours = await readNeighbours(
    deployment,
    others.map((other) => other.metadata.name),
    sources,
    pass,
  );
  const ofSets = (await sources.setClaimants?.(deployment, status?.appliedKubernetesVersion, pass)) ?? [];
  const isPresent = ({ deployment: next }: Claimant): boolean =>
    others.some((other) => other.metadata.name === next.metadata.name && isSameJson(other.spec, next.spec));
  const claimants = [
    ...others
      .filter((other) => isBehindItsInput(other, neighbours))
      .map((other) => ({ name: `the deployment ${other.metadata.name}`, deployment: other })),
    ...ofSets.filter((claimant) => !isPresent(claimant)),
  ];
  const claims: Claim[] = [];
  for (const claimant of claimants) claims.push(await claimOf(claimant, api, sources, pass));
  return claims;
}

async function claimOf(
  { name, deployment }: Claimant,
  api: KubeApi,
  { bundles, contents }: ClaimSources,
  pass: Reader,
): Promise<Claim> {
  const unknown = { name: `${name}, whose next revision cannot be read yet`, covers: () => true };
  pass.dependOn(BUNDLE.kind, deployment.spec.bundleRef.name);
  const bundle = bundles.get(bundleKeyOf(deployment));
  const isUnreported = bundle && bundle.status?.observedGeneration !== bundle.metadata.generation;
  if (isUnreported) return unknown;
  try {
    const { objects, copies, defaultNamespace } = await contents.render(
      deployment,
      deployment.spec.revision,
      api,
      pass,
    );
    return { name, covers: coverageOf([...objects, ...copies], defaultNamespace) };
  } catch (error) {
    if (isClusterWide(error)) throw error;
    // Input that is broken may stay so for ever, and must not stop every prune and uninstall in the cluster.
    return isRegistryOutage(error) ? unknown : { name, covers: () => false };
  }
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
