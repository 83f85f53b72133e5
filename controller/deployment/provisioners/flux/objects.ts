import { ANNOTATIONS, DEPLOYMENT_LABEL } from "../../../../schemas/api/annotations.ts";
import type { BundleDeployment } from "../../../../schemas/api/bundle-deployment.ts";
import type { KubeObject, ResourceType } from "../../../../schemas/external/object.ts";
import { isJsonObject, type JsonObject } from "../../../../schemas/json.ts";
import { shortHash } from "../../../../src/base/digest.ts";
import { Failure } from "../../../../src/base/failure.ts";
import { toCanonicalJson, valueAt } from "../../../../src/base/json.ts";
import { hasStatus } from "../../../../src/kube/api-error.ts";
import type { KubeApi } from "../../../../src/kube/client.ts";
import { EXTERNAL_ARTIFACT, SECRET } from "../../../../src/kube/resource-types.ts";
import { listAll } from "../../../../src/kube/watch.ts";
import type { Log } from "../../../runtime/log.ts";
import { CachedObjectReader, type ObjectReader, readReferenced } from "../../../runtime/object-reader.ts";
import type { ReconcileContext } from "../../../runtime/reconciler.ts";
import { HELM_RELEASE, KUSTOMIZATION } from "./translate.ts";

export interface FluxObjectsDeps {
  api: KubeApi;
  namespace: string | undefined;
  secrets: ObjectReader;
  log: Log;
  /** Is called for each kind when its watch starts. */
  onWatch: (store: ObjectReader) => void;
}

type Reader = Pick<ReconcileContext, "track">;

/**
 * Reads and writes the Flux objects of deployments. They have a label instead of an owner reference, because
 * `clusterctl move` removes our finalizer, and the garbage collector would then make Flux uninstall.
 */
export class FluxObjects {
  readonly #deps: FluxObjectsDeps;
  readonly #stores = new Map<ResourceType, ObjectReader>();

  constructor(deps: FluxObjectsDeps) {
    this.#deps = deps;
    this.#stores.set(SECRET, deps.secrets);
  }

  async findFluxObject(deployment: BundleDeployment, ctx: Reader): Promise<KubeObject | undefined> {
    for (const type of [KUSTOMIZATION, HELM_RELEASE]) {
      const live = await this.#read(deployment, type, deployment.metadata.name, ctx).catch(
        ignoreUnservedKind,
      );
      if (live?.metadata.labels?.[DEPLOYMENT_LABEL] === labelOf(deployment)) return live;
    }
    return undefined;
  }

  /** Returns true if the object was last written with this spec. */
  isCurrent(live: KubeObject | undefined, spec: JsonObject): boolean {
    return live?.metadata.annotations?.[ANNOTATIONS.writtenAs.key] === shortHash(toCanonicalJson({ spec }));
  }

  /** Creates or replaces the object. It writes only if the content is new, or someone else has changed the object. */
  async upsert(
    deployment: BundleDeployment,
    type: ResourceType,
    name: string,
    content: JsonObject,
    ctx: Reader,
  ): Promise<KubeObject> {
    const { api } = this.#deps;
    const { namespace } = deployment.metadata;
    const live = await this.#read(deployment, type, name, ctx).catch((error: unknown) => {
      ignoreUnservedKind(error);
      throw new Failure(
        "KindNotServed",
        `the management cluster does not serve ${type.kind} in ${type.apiVersion}; install Flux 2.7 or later`,
      );
    });
    if (live && live.metadata.labels?.[DEPLOYMENT_LABEL] !== labelOf(deployment))
      throw new Failure(
        "OwnershipConflict",
        `the ${type.kind} ${namespace}/${name} belongs to something else; rename one of them`,
      );

    const requestedAt = deployment.metadata.annotations?.[ANNOTATIONS.requestedAt.key];
    const annotations = {
      ...(type !== SECRET && { [ANNOTATIONS.writtenAs.key]: shortHash(toCanonicalJson(content)) }),
      ...(requestedAt &&
        [KUSTOMIZATION, HELM_RELEASE].includes(type) && { [ANNOTATIONS.requestedAt.key]: requestedAt }),
    };
    if (
      live &&
      isSubset(live, { ...content, metadata: { annotations } }) &&
      valueAt(live, "spec", "suspend") !== true
    )
      return live;
    const metadata = {
      ...live?.metadata,
      namespace,
      name,
      labels: { ...live?.metadata.labels, [DEPLOYMENT_LABEL]: labelOf(deployment) },
      annotations: { ...live?.metadata.annotations, ...annotations },
    };
    const object = { apiVersion: type.apiVersion, kind: type.kind, metadata, ...content };
    return this.#written(type, live ? api.replace(type, object) : api.create(type, object));
  }

  patchSpec(type: ResourceType, live: KubeObject, spec: JsonObject): Promise<KubeObject> {
    return isSubset(live, { spec })
      ? Promise.resolve(live)
      : this.#written(type, this.#deps.api.patch(type, live.metadata, { spec }));
  }

  async writeStatus(type: ResourceType, live: KubeObject, status: JsonObject): Promise<void> {
    await this.#written(type, this.#deps.api.replace(type, { ...live, status }, { subresource: "status" }));
  }

  async remove(type: ResourceType, live: KubeObject): Promise<void> {
    // The only precondition is the UID, because Flux may write the status at any moment.
    const metadata = { ...live.metadata, resourceVersion: undefined };
    if (!metadata.deletionTimestamp) await this.#deps.api.delete(type, { ...live, metadata });
  }

  /** Deletes the deployment's ExternalArtifacts and values Secrets, except for those in `kept`. */
  async removeSourcesAndValues(deployment: BundleDeployment, kept: (string | undefined)[]): Promise<void> {
    const selection = {
      namespace: deployment.metadata.namespace,
      labelSelector: `${DEPLOYMENT_LABEL}=${labelOf(deployment)}`,
      metadataOnly: true,
    };
    for (const type of [EXTERNAL_ARTIFACT, SECRET]) {
      const found = await listAll(this.#deps.api, { ...selection, type }).catch(ignoreUnservedKind);
      for (const object of found?.objects ?? [])
        if (!kept.includes(object.metadata.name)) await this.remove(type, object);
    }
  }

  async #written(type: ResourceType, write: Promise<KubeObject>): Promise<KubeObject> {
    const object = await write;
    this.#stores.get(type)?.invalidate?.(object.metadata);
    return object;
  }

  /** Starts to watch a kind only after a read has succeeded, so that a cluster without Flux is not polled forever. */
  async #read(
    { metadata: { namespace } }: BundleDeployment,
    type: ResourceType,
    name: string,
    ctx: Reader,
  ): Promise<KubeObject | undefined> {
    const { api, log, onWatch } = this.#deps;
    const store = this.#stores.get(type) ?? new CachedObjectReader(api, type);
    const live = await readReferenced(store, namespace, name, ctx);
    if (!this.#stores.has(type) && store instanceof CachedObjectReader) {
      this.#stores.set(type, store);
      onWatch(store);
      void store.fill(this.#deps.namespace, log);
    }
    return live;
  }
}

function ignoreUnservedKind(error: unknown): undefined {
  if (!hasStatus(error, 404)) throw error;
  return undefined;
}

/** Hashes a name that is too long for a label value. */
function labelOf({ metadata: { name } }: BundleDeployment): string {
  return name.length <= 63 ? name : shortHash(name);
}

/** Returns true if `whole` contains all of `part`. The API server may have added defaults to `whole`. */
function isSubset(whole: unknown, part: unknown): boolean {
  if (Array.isArray(part))
    return (
      Array.isArray(whole) &&
      whole.length === part.length &&
      part.every((item, index) => isSubset(whole[index], item))
    );
  if (!isJsonObject(part))
    return (
      part === undefined || (part ?? null) === (whole ?? null) || (part === false && whole === undefined)
    );
  return Object.entries(part).every(([key, value]) => isSubset(valueAt(whole, key), value));
}
