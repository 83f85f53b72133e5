import type { BundleDeployment } from "../../schemas/bundle-deployment.ts";
import { BUNDLE, type Bundle } from "../../schemas/bundle.ts";
import type { Limits } from "../../schemas/limits.ts";
import { describeId, isSecret } from "../../schemas/object.ts";
import { findCondition } from "../../schemas/resource.ts";
import { type Placed, placeObjects } from "../../src/apply/place.ts";
import type { Session } from "../../src/apply/session.ts";
import { secretValuesIn } from "../../src/concealment.ts";
import { Failure } from "../../src/failure.ts";
import { metadataOnly } from "../../src/kube/api.ts";
import type { Rendering } from "../../src/render/render.ts";
import { tagOf } from "../../src/source/revision.ts";
import type { Artifacts } from "../runtime/artifacts.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import type { ClusterReader } from "../runtime/clusters.ts";
import type { Pass } from "../runtime/reconciler.ts";
import { readTargetFacts } from "./cluster-target.ts";
import { type Inputs, type InputStores, readInputs } from "./inputs.ts";
import { Renderings } from "./renderings.ts";

type Reader = Pick<Pass, "dependOn" | "conceal">;

/** One revision as one deployment would apply it. */
export interface Content {
  revision: string;
  version: string | undefined;
  defaultNamespace: string | undefined;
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

function bundleKeyOf({ metadata, spec }: BundleDeployment): string {
  return keyOf({ namespace: metadata.namespace, name: spec.bundleRef.name });
}

/** The revision that a deployment is to reach. Undefined while its Bundle has none. */
export function wantedRevision(deployment: BundleDeployment, bundles: Cache<Bundle>): string | undefined {
  return deployment.spec.revision ?? bundles.get(bundleKeyOf(deployment))?.status?.artifact?.revision;
}

/** Takes a deployment from its Bundle and inputs to objects that are ready to send. */
export class Contents {
  readonly #sources: ContentSources;
  readonly #renderings: Renderings;

  constructor(sources: ContentSources) {
    this.#sources = sources;
    this.#renderings = new Renderings(sources.artifacts, sources.limits);
  }

  /** Without a revision, the Bundle's latest. */
  async render(
    deployment: BundleDeployment,
    revision: string | undefined,
    api: Session["api"],
    pass: Reader,
  ): Promise<Rendering & Inputs & { revision: string }> {
    const { bundles, artifacts, stores, clusters } = this.#sources;
    pass.dependOn(BUNDLE.kind, deployment.spec.bundleRef.name);
    const bundle = bundles.get(bundleKeyOf(deployment));
    const latest = bundle?.status?.artifact;
    if (!bundle || !latest)
      throw new Failure("BundleNotReady", whyNoArtifact(bundleKeyOf(deployment), bundle));
    const artifact = await artifacts.resolve(bundle, revision ?? latest.revision, pass);

    const facts = await readTargetFacts(deployment, api, clusters, pass);
    const inputs = await readInputs(deployment, facts, stores, pass);
    const rendering = await this.#renderings.of(bundle, artifact, inputs.render);
    pass.conceal(secretValuesIn(rendering.objects));
    return { ...rendering, ...inputs, revision: artifact.revision };
  }

  async of(
    deployment: BundleDeployment,
    wanted: string | undefined,
    { api, discovery }: Pick<Session, "api" | "discovery">,
    pass: Reader,
  ): Promise<Content> {
    const { objects, inline, copies, originals, bundlefile, warnings, revision, defaultNamespace } =
      await this.render(deployment, wanted, api, pass);
    const extras = new Set([...inline, ...copies]);
    const placed = await placeObjects([...objects, ...copies], discovery, {
      ...deployment.spec,
      defaultNamespace,
      extras,
    });
    // Where the target is the management cluster, an original would be adopted, and deleted on uninstall.
    for (const { id, type } of placed.wanted.filter(
      (item) => item.isExtra && isSecret(item.object) && item.id.namespace === deployment.metadata.namespace,
    )) {
      const live = await api.get(type, id, metadataOnly("PartialObjectMetadata"));
      if (live && originals.has(live.metadata.uid))
        throw new Failure(
          "InvalidSpec",
          `spec.secrets would copy onto the original ${describeId(id)}; give it another name or namespace`,
          { permanent: true },
        );
    }
    return {
      revision,
      version: bundlefile?.version ?? tagOf(revision),
      defaultNamespace,
      placed,
      warnings,
    };
  }
}

function whyNoArtifact(key: string, bundle: Bundle | undefined): string {
  if (!bundle) return `the Bundle ${key} does not exist; create it, or mend spec.bundleRef`;
  const ready = findCondition(bundle.status, "Ready");
  return `the Bundle ${key} has no artifact yet${ready ? `: ${ready.message}` : ""}`;
}
