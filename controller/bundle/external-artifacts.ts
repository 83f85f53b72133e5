import { BUNDLE, type Bundle, SOURCE_VERIFIED } from "../../schemas/api/bundle.ts";
import type { Condition } from "../../schemas/api/resource.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import type { JsonObject } from "../../schemas/json.ts";
import { messageOf } from "../../src/base/failure.ts";
import { isSameJson, objectsAt } from "../../src/base/json.ts";
import { hasStatus } from "../../src/kube/api-error.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { EXTERNAL_ARTIFACT } from "../../src/kube/resource-types.ts";
import { listAndWatch } from "../../src/kube/watch.ts";
import { Cache, keyOf } from "../runtime/cache.ts";
import type { Log } from "../runtime/log.ts";
import { WorkQueue } from "../runtime/queue.ts";
import type { ResourceStore } from "../runtime/resource-store.ts";

/** Maps our reason to one of the three that Flux defines for a source that is not ready. */
function toFluxCondition(condition: Condition, observedGeneration: number | undefined): Condition {
  const { status, reason } = condition;
  const isKnown = status === "True" || reason === "VerificationFailed" || reason === "StorageOperationFailed";
  return {
    ...condition,
    observedGeneration,
    reason: isKnown ? reason : reason === "InvalidKey" ? "VerificationFailed" : "FetchFailed",
  };
}

function statusFor({ status }: Bundle, { metadata }: KubeObject): JsonObject {
  const conditions =
    status?.conditions?.filter(({ type }) => type === "Ready" || type === SOURCE_VERIFIED) ?? [];
  return {
    artifact: status?.artifact,
    conditions: conditions.map((condition) => toFluxCondition(condition, metadata.generation)),
  };
}

function ownerUid({ metadata }: KubeObject): unknown {
  return objectsAt(metadata, "ownerReferences").find(
    ({ apiVersion, kind, name }) =>
      apiVersion === BUNDLE.apiVersion && kind === BUNDLE.kind && name === metadata.name,
  )?.uid;
}

/** Mirrors each Bundle as a Flux ExternalArtifact of the same name, for as long as that CRD is installed. */
export class ExternalArtifacts {
  readonly #api: KubeApi;
  readonly #bundles: ResourceStore<Bundle>;
  readonly #log: Log;
  readonly #published = new Cache<KubeObject>();
  readonly #queue = new WorkQueue({
    run: (key) => this.#run(key),
    groupOf: () => "",
    workers: 8,
    workersPerGroup: 8,
    slowAfterMs: 60_000,
    maxInFlight: 8,
  });
  /** The UIDs of the conflicting ExternalArtifacts for which an Event was already recorded. */
  readonly #reported = new Set<string | undefined>();
  #isInstalled = false;

  constructor(api: KubeApi, bundles: ResourceStore<Bundle>, log: Log) {
    this.#api = api;
    this.#bundles = bundles;
    this.#log = log;
    if (bundles.leadership) this.#queue.startAfter(bundles.leadership.elected);
  }

  /** Starts the watch. It retries while it gets a 404, and so notices when the CRD is installed later. */
  start(namespace: string | undefined): void {
    this.#bundles.cache.onChange((key) => this.#queue.add(key));
    this.#published.onChange((key) => this.#queue.add(key));
    void listAndWatch(
      this.#api,
      { type: EXTERNAL_ARTIFACT, namespace },
      {
        onList: (objects) => {
          this.#isInstalled = true;
          this.#published.replaceAll(objects);
          for (const { metadata } of this.#bundles.cache.values()) this.#queue.add(keyOf(metadata));
        },
        onChange: (object, deleted) =>
          deleted ? this.#published.remove(keyOf(object.metadata)) : this.#published.update(object),
        onError: (error) => {
          this.#isInstalled = false;
          if (!hasStatus(error, 404))
            this.#log.warn({ error: error.message }, "cannot watch ExternalArtifacts; trying again");
        },
      },
    );
  }

  stop(): Promise<void> {
    return this.#queue.stop();
  }

  async #run(key: string): Promise<void> {
    try {
      if (this.#isInstalled) await this.#publish(this.#bundles.cache.get(key), this.#published.get(key));
      this.#queue.resetBackoff(key);
    } catch (error) {
      if (this.#api.signal?.aborted) return;
      // A conflict only means that the watch is a moment behind our own last write.
      if (!hasStatus(error, 409))
        this.#log.warn({ bundle: key, error: messageOf(error) }, "cannot publish the ExternalArtifact");
      this.#queue.retry(key, 60_000);
    }
  }

  async #publish(bundle: Bundle | undefined, existing: KubeObject | undefined): Promise<void> {
    if (existing && ownerUid(existing) === undefined) {
      if (!bundle || this.#reported.has(existing.metadata.uid)) return;
      this.#reported.add(existing.metadata.uid);
      const message =
        "an ExternalArtifact of this name belongs to something else, so Flux cannot use this Bundle; rename one of them";
      this.#bundles.recordEvent(bundle, { type: "Warning", reason: "OwnershipConflict", message });
      return;
    }
    if (!bundle || bundle.metadata.deletionTimestamp) {
      if (existing && !bundle) await this.#api.delete(EXTERNAL_ARTIFACT, existing);
      return;
    }

    const { namespace, name, uid } = bundle.metadata;
    const source = { apiVersion: BUNDLE.apiVersion, kind: BUNDLE.kind, name };
    const spec = { sourceRef: { ...source, namespace } };
    const metadata = {
      ...existing?.metadata,
      namespace,
      name,
      ownerReferences: [{ ...source, uid, controller: true }],
    };
    const wanted = { apiVersion: EXTERNAL_ARTIFACT.apiVersion, kind: EXTERNAL_ARTIFACT.kind, metadata, spec };
    const isCurrent = existing && ownerUid(existing) === uid && isSameJson(existing.spec, spec);
    const live = isCurrent
      ? existing
      : await (existing
          ? this.#api.replace(EXTERNAL_ARTIFACT, wanted)
          : this.#api.create(EXTERNAL_ARTIFACT, wanted));
    const status = statusFor(bundle, live);
    if (!bundle.status?.conditions || isSameJson(status, live.status)) return;
    await this.#api.replace(EXTERNAL_ARTIFACT, { ...live, status }, { subresource: "status" });
  }
}
