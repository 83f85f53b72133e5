import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE, type Bundle } from "../../schemas/api/bundle.ts";
import { findCondition } from "../../schemas/api/resource.ts";
import { describeId, isSecret, type Role } from "../../schemas/external/object.ts";
import type { Limits } from "../../schemas/limits.ts";
import type { Session } from "../../src/apply/context.ts";
import { type Placed, placeObjects } from "../../src/apply/resolve.ts";
import { Failure } from "../../src/base/failure.ts";
import { secretValuesIn } from "../../src/base/redact.ts";
import { withOwnValues } from "../../src/deploy/generated-values.ts";
import { type Job, Renderings } from "../../src/deploy/render-cache.ts";
import { metadataOnly } from "../../src/kube/client.ts";
import { askVersion, listApis } from "../../src/kube/discovery.ts";
import type { SampledRendering } from "../../src/render/render.ts";
import type { Artifacts } from "../../src/source/artifact-reader.ts";
import type { ClusterReader } from "../clusterapi/clusters.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import type { Pass } from "../runtime/reconciler.ts";
import { readTargetFacts } from "./cluster.ts";
import { type Inputs, type InputStores, readInputs } from "./inputs.ts";
import { type AppliedInput, appliedInputOf } from "./status.ts";

type Reader = Pick<Pass, "dependOn" | "conceal">;

/** One revision as one deployment would apply it. */
export interface Content extends AppliedInput {
  bundle: Bundle;
  defaultNamespace: string | undefined;
  releaseName: string | undefined;
  placed: Placed;
  warnings: string[];
}

export interface ContentSources {
  bundles: Cache<Bundle>;
  artifacts: Artifacts;
  stores: InputStores;
  /** Absent where there is no management cluster. */
  clusters?: ClusterReader | undefined;
  limits: Limits;
}

export function bundleKeyOf({ metadata, spec }: BundleDeployment): string {
  return keyOf({ namespace: metadata.namespace, name: spec.bundleRef.name });
}

/** The revision that a deployment is to reach. Undefined while its Bundle has none. */
export function wantedRevision(deployment: BundleDeployment, bundles: Cache<Bundle>): string | undefined {
  return deployment.spec.revision ?? bundles.get(bundleKeyOf(deployment))?.status?.artifact?.revision;
}

/** Takes a deployment from its Bundle and inputs to objects that are ready to send. */
export class Contents {
  readonly #sources: ContentSources;
  readonly renderings: Renderings;

  constructor(sources: ContentSources) {
    this.#sources = sources;
    this.renderings = new Renderings(sources.artifacts, sources.limits);
  }

  /** Without a revision, the Bundle's latest. */
  async artifactOf(
    deployment: BundleDeployment,
    revision: string | undefined,
    pass: Pick<Pass, "dependOn">,
  ): Promise<Pick<Job, "bundle" | "artifact">> {
    const { bundles, artifacts } = this.#sources;
    pass.dependOn(BUNDLE.kind, deployment.spec.bundleRef.name);
    const bundle = bundles.get(bundleKeyOf(deployment));
    const latest = bundle?.status?.artifact;
    if (!bundle || !latest)
      throw new Failure("BundleNotReady", whyNoArtifact(bundleKeyOf(deployment), bundle));
    return { bundle, artifact: await artifacts.resolve(bundle, revision ?? latest.revision, pass.dependOn) };
  }

  inputsOf(deployment: BundleDeployment, api: Session["api"], pass: Reader): Promise<Inputs> {
    return this.#readInputs(deployment, () => askVersion(api), pass);
  }

  /** The `appliedInput` that another deployment will report once it has caught up. Its target is not contacted. */
  async inputDigestOf(other: BundleDeployment, pass: Reader): Promise<string> {
    return (
      await this.#readInputs(other, () => Promise.resolve(other.status?.appliedKubernetesVersion), pass)
    ).digest;
  }

  async #readInputs(
    deployment: BundleDeployment,
    version: () => Promise<string | undefined>,
    pass: Reader,
  ): Promise<Inputs> {
    const { stores, clusters } = this.#sources;
    return readInputs(deployment, await readTargetFacts(deployment, version, clusters, pass), stores, pass);
  }

  async render(
    deployment: BundleDeployment,
    revision: string | undefined,
    api: Session["api"],
    pass: Reader,
  ): Promise<SampledRendering & Inputs & { job: Job }> {
    const { bundle, artifact } = await this.artifactOf(deployment, revision, pass);
    const inputs = await this.inputsOf(deployment, api, pass);
    const target = (await this.renderings.holdsChart(bundle, artifact))
      ? {
          releaseName: deployment.spec.instance ?? deployment.metadata.name,
          namespace: inputs.defaultNamespace,
          apis: await listApis(api),
        }
      : undefined;
    const job = { bundle, artifact, inputs: inputs.render, target };
    const rendering = await this.renderings.of(job);
    pass.conceal(secretValuesIn(rendering.objects));
    return { ...rendering, ...inputs, job };
  }

  async of(
    deployment: BundleDeployment,
    wanted: string | undefined,
    session: Session,
    pass: Reader,
  ): Promise<Content> {
    const rendered = await this.render(deployment, wanted, session.api, pass);
    const { job, copies, defaultNamespace, releaseName, warnings } = rendered;
    const { objects, secrets } = await withOwnValues(session, {
      ...rendered,
      renderAgain: async () => (await this.renderings.afresh(job)).objects,
    });
    if (secrets.length > 0) pass.conceal([...secrets, ...secretValuesIn(objects)]);
    const roles = [...rendered.roles, ...copies.map((): Role => "extra")];
    const placed = await placeObjects([...objects, ...copies], session.discovery, {
      ...deployment.spec,
      defaultNamespace,
      roles,
    });
    await refuseCopyOntoOriginal(session, placed, deployment, rendered);
    const { revision } = job.artifact;
    return {
      ...appliedInputOf(revision, rendered.version, rendered),
      bundle: job.bundle,
      defaultNamespace,
      releaseName,
      placed,
      warnings,
    };
  }
}

/** Where the target is the management cluster, an original would be adopted, and deleted on uninstall. */
async function refuseCopyOntoOriginal(
  { api }: Session,
  { wanted }: Placed,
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

function whyNoArtifact(key: string, bundle: Bundle | undefined): string {
  if (!bundle) return `the Bundle ${key} does not exist; create it, or mend spec.bundleRef`;
  const ready = findCondition(bundle.status, "Ready");
  return `the Bundle ${key} has no artifact yet${ready ? `: ${ready.message}` : ""}`;
}
