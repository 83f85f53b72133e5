import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE, type Bundle } from "../../schemas/api/bundle.ts";
import { findCondition } from "../../schemas/api/resource.ts";
import { describeId, isSecret } from "../../schemas/external/object.ts";
import type { Limits } from "../../schemas/limits.ts";
import type { ApplyContext } from "../../src/apply/context.ts";
import type { DesiredState } from "../../src/apply/resolve.ts";
import { Failure } from "../../src/base/failure.ts";
import { secretValuesIn } from "../../src/base/redact.ts";
import { loadDesiredState } from "../../src/deploy/desired-state.ts";
import type { DesiredRevision } from "../../src/deploy/plan.ts";
import { RenderCache, type RenderRequest } from "../../src/deploy/render-cache.ts";
import { metadataOnly, type ObjectKey } from "../../src/kube/client.ts";
import { getServerVersion, listApis } from "../../src/kube/discovery.ts";
import type { SampledRendering } from "../../src/render/render.ts";
import type { ArtifactReader } from "../../src/source/artifact-reader.ts";
import type { ClusterReader } from "../clusterapi/clusters.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import type { ReconcileContext } from "../runtime/reconciler.ts";
import { readTargetInfo } from "./cluster.ts";
import { type Inputs, type InputStores, readInputs } from "./inputs.ts";
import { type AppliedInput, appliedInputOf } from "./status.ts";

type Reader = Pick<ReconcileContext, "track" | "addSecrets"> & { signal?: AbortSignal };

/** One revision, rendered and resolved for one deployment. */
export interface LoadedRevision extends AppliedInput {
  bundle: Bundle;
  desired: DesiredRevision;
  warnings: string[];
}

export interface DesiredStateLoaderDeps {
  bundles: Cache<Bundle>;
  artifacts: ArtifactReader;
  stores: InputStores;
  /** Absent where there is no management cluster. */
  clusters?: ClusterReader | undefined;
  limits: Limits;
}

export function bundleRefOf({ metadata, spec }: BundleDeployment): ObjectKey {
  return { namespace: metadata.namespace, name: spec.bundleRef.name };
}

export function bundleKeyOf(deployment: BundleDeployment): string {
  return keyOf(bundleRefOf(deployment));
}

/** Returns the revision that a deployment should run. Undefined while its Bundle has none. */
export function wantedRevision(deployment: BundleDeployment, bundles: Cache<Bundle>): string | undefined {
  return deployment.spec.revision ?? bundles.get(bundleKeyOf(deployment))?.status?.artifact?.revision;
}

/** Turns a deployment's Bundle and inputs into objects that are ready to apply. */
export class DesiredStateLoader {
  readonly #deps: DesiredStateLoaderDeps;
  readonly renderCache: RenderCache;

  constructor(deps: DesiredStateLoaderDeps) {
    this.#deps = deps;
    this.renderCache = new RenderCache(deps.artifacts, deps.limits);
  }

  /** Returns the artifact of a revision. The default is the Bundle's latest revision. */
  async artifactOf(
    deployment: BundleDeployment,
    revision: string | undefined,
    ctx: Pick<ReconcileContext, "track">,
  ): Promise<Pick<RenderRequest, "bundle" | "artifact">> {
    const { bundles, artifacts } = this.#deps;
    ctx.track(BUNDLE.kind, bundleRefOf(deployment));
    const bundle = bundles.get(bundleKeyOf(deployment));
    const latest = bundle?.status?.artifact;
    if (!bundle || !latest)
      throw new Failure("BundleNotReady", noArtifactMessage(bundleKeyOf(deployment), bundle));
    const { namespace } = bundle.metadata;
    const onRead = (kind: string, name: string): void => ctx.track(kind, { namespace, name });
    return { bundle, artifact: await artifacts.resolve(bundle, revision ?? latest.revision, onRead) };
  }

  inputsOf(deployment: BundleDeployment, api: ApplyContext["api"], ctx: Reader): Promise<Inputs> {
    return this.#readInputs(deployment, () => getServerVersion(api), ctx);
  }

  /**
   * Returns the `appliedInput` that another deployment will report once it is up to date. Its target is not contacted.
   */
  async inputDigestOf(other: BundleDeployment, ctx: Reader): Promise<string> {
    return (await this.#readInputs(other, () => Promise.resolve(other.status?.appliedKubernetesVersion), ctx))
      .digest;
  }

  async #readInputs(
    deployment: BundleDeployment,
    version: () => Promise<string | undefined>,
    ctx: Reader,
  ): Promise<Inputs> {
    const { stores, clusters } = this.#deps;
    return readInputs(deployment, await readTargetInfo(deployment, version, clusters, ctx), stores, ctx);
  }

  async render(
    deployment: BundleDeployment,
    revision: string | undefined,
    api: ApplyContext["api"],
    ctx: Reader,
  ): Promise<SampledRendering & Inputs & { request: RenderRequest }> {
    const { bundle, artifact } = await this.artifactOf(deployment, revision, ctx);
    const inputs = await this.inputsOf(deployment, api, ctx);
    const target = (await this.renderCache.holdsChart(bundle, artifact))
      ? {
          releaseName: deployment.spec.instance ?? deployment.metadata.name,
          namespace: inputs.defaultNamespace,
          apis: await listApis(api),
        }
      : undefined;
    const request = { bundle, artifact, inputs: inputs.render, target };
    const rendering = await this.renderCache.render(request, ctx.signal);
    ctx.addSecrets(secretValuesIn(rendering.objects));
    return { ...rendering, ...inputs, request };
  }

  async load(
    deployment: BundleDeployment,
    wanted: string | undefined,
    context: ApplyContext,
    ctx: Reader,
  ): Promise<LoadedRevision> {
    const rendered = await this.render(deployment, wanted, context.api, ctx);
    const { request, copies, defaultNamespace, warnings } = rendered;
    const { ignoreFields, handOver } = deployment.spec;
    const desired = await loadDesiredState(context, rendered, {
      defaultNamespace,
      ignoreFields,
      handOver,
      extraObjects: copies,
      renderAgain: async () => (await this.renderCache.renderUncached(request, ctx.signal)).objects,
      addSecrets: ctx.addSecrets,
    });
    await assertNoCopyOntoOriginal(context, desired, deployment, rendered);
    const input = appliedInputOf(request.artifact.revision, rendered.version, rendered);
    return { ...input, bundle: request.bundle, desired, warnings };
  }
}

/**
 * Refuses to copy a Secret onto itself. If the target is the management cluster, the original would be adopted, and
 * then deleted on uninstall.
 */
async function assertNoCopyOntoOriginal(
  { api }: ApplyContext,
  { objects: wanted }: DesiredState,
  { metadata }: BundleDeployment,
  { originals }: Inputs,
): Promise<void> {
  for (const { id, type, role, object } of wanted) {
    if (role !== "extra" || !isSecret(object) || id.namespace !== metadata.namespace) continue;
    const live = await api.get(type, id, metadataOnly("PartialObjectMetadata"));
    if (live && originals.has(live.metadata.uid))
      throw new Failure(
        "InvalidSpec",
        `spec.secrets would copy onto the original ${describeId(id)}; give it another name or namespace`,
        { permanent: true },
      );
  }
}

function noArtifactMessage(key: string, bundle: Bundle | undefined): string {
  if (!bundle) return `the Bundle ${key} does not exist; create it, or fix spec.bundleRef`;
  const ready = findCondition(bundle.status, "Ready");
  return `the Bundle ${key} has no artifact yet${ready ? `: ${ready.message}` : ""}`;
}
