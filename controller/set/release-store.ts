import { ANNOTATIONS, SET_LABEL } from "../../schemas/api/annotations.ts";
import { BUNDLE_DEPLOYMENT } from "../../schemas/api/bundle-deployment.ts";
import {
  BUNDLE_SET,
  type BundleSet,
  RELEASE_KEY,
  ReleaseDocument,
  RolloutRecord,
} from "../../schemas/api/bundle-set.ts";
import type { KubeObject, ObjectHeader } from "../../schemas/external/object.ts";
import { Failure } from "../../src/base/failure.ts";
import { isSameJson, textAt, toCanonicalJson, tryParseJson } from "../../src/base/json.ts";
import { assignmentOf, ownerReferenceTo } from "../../src/fleet/desired-deployment.ts";
import { Release } from "../../src/fleet/release.ts";
import type { KubeApi } from "../../src/kube/client.ts";
import { CONFIG_MAP } from "../../src/kube/resource-types.ts";
import { listAll } from "../../src/kube/watch.ts";
import { type ObjectReader, readReferenced } from "../runtime/object-reader.ts";
import type { ReconcileContext } from "../runtime/reconciler.ts";
import { StaleRead } from "../runtime/resource-store.ts";

export function recordOf({ metadata }: BundleSet): RolloutRecord {
  const text = metadata.annotations?.[ANNOTATIONS.rollout.key];
  const record =
    text === undefined ? { version: 1 as const } : RolloutRecord.safeParse(tryParseJson(text)).data;
  if (record) return record;
  const message = `the annotation ${ANNOTATIONS.rollout.key} is damaged or comes from a newer kubebundle version; upgrade kubebundle, or remove it to roll out from the first stage`;
  throw new Failure("InvalidSpec", message, { permanent: true });
}

/**
 * Returns true if the live set still has this rollout record. The records are compared, because writing one does not
 * change the generation.
 */
export function hasSameRecord(
  live: BundleSet | undefined,
  set: BundleSet,
  record: RolloutRecord,
): live is BundleSet {
  return live !== undefined && live.metadata.uid === set.metadata.uid && isSameJson(recordOf(live), record);
}

export function releasesNamedBy(
  { target, stable }: RolloutRecord,
  deployments: Iterable<ObjectHeader>,
): Set<string> {
  const assigned = [...deployments]
    .map(assignmentOf)
    .flatMap(({ release, previous }) => [release, previous?.release]);
  return new Set([target, stable, ...assigned].flatMap((id) => (id ? [id] : [])));
}

/** Keeps each release of a set in an immutable ConfigMap that the set owns. */
export class ReleaseStore {
  readonly #api: KubeApi;
  readonly #configMaps: ObjectReader;
  readonly #parsed = new WeakMap<KubeObject, Release>();

  constructor(api: KubeApi, configMaps: ObjectReader) {
    this.#api = api;
    this.#configMaps = configMaps;
  }

  /** Returns the releases with these ids that exist, by id. */
  async read(
    set: BundleSet,
    ids: Iterable<string>,
    ctx: Pick<ReconcileContext, "track">,
  ): Promise<Map<string, Release>> {
    const found = await Promise.all(
      [...ids].map(async (id): Promise<[string, Release][]> => {
        const object = await readReferenced(
          this.#configMaps,
          set.metadata.namespace,
          prefixOf(set) + id,
          ctx,
        );
        return object ? [[id, this.#parse(object, id)]] : [];
      }),
    );
    return new Map(found.flat());
  }

  async write(set: BundleSet, { id, document }: Release): Promise<void> {
    const { namespace, name } = set.metadata;
    await this.#api.create(CONFIG_MAP, {
      apiVersion: CONFIG_MAP.apiVersion,
      kind: CONFIG_MAP.kind,
      metadata: {
        namespace,
        name: prefixOf(set) + id,
        labels: { [SET_LABEL]: name },
        ownerReferences: [{ ...ownerReferenceTo(set), controller: true }],
      },
      immutable: true,
      data: { [RELEASE_KEY]: toCanonicalJson(document) },
    });
  }

  /**
   * Deletes the releases that are not in `kept` and not in use. It reads from the API server, because any cache may be
   * outdated, as a new leader's is. Returns false if a release outside `kept` is still in use. It also adopts ownerless
   * releases from a previous set of this name, because `clusterctl move` would skip them.
   */
  async keepOnly(set: BundleSet, kept: Set<string>, record: RolloutRecord): Promise<boolean> {
    const { namespace, name, uid } = set.metadata;
    const labelled = { namespace, labelSelector: `${SET_LABEL}=${name}` };
    const prefix = prefixOf(set);
    const idOf = ({ metadata }: KubeObject): string => metadata.name.slice(prefix.length);
    const stored = (await listAll(this.#api, { type: CONFIG_MAP, ...labelled })).objects.filter(
      (object) => object.metadata.name.startsWith(prefix) && textAt(object, "data", RELEASE_KEY),
    );
    const unwanted = stored.filter((object) => !kept.has(idOf(object)));
    const deployments =
      unwanted.length > 0
        ? (await listAll(this.#api, { type: BUNDLE_DEPLOYMENT, ...labelled, metadataOnly: true })).objects
        : [];
    const inUse = releasesNamedBy(record, deployments);
    const live = (await this.#api.get(BUNDLE_SET, set.metadata)) as BundleSet | undefined;
    if (!hasSameRecord(live, set, record)) throw new StaleRead("the set has just changed");
    const unused = unwanted.filter((object) => !inUse.has(idOf(object)));
    for (const object of stored)
      if (unused.includes(object)) await this.#api.delete(CONFIG_MAP, object);
      else if (!object.metadata.ownerReferences?.some((owner) => owner.uid === uid))
        await this.#api.patch(CONFIG_MAP, object.metadata, {
          metadata: { ownerReferences: [{ ...ownerReferenceTo(set), controller: true }] },
        });
    return unused.length === unwanted.length;
  }

  #parse(object: KubeObject, id: string): Release {
    const known = this.#parsed.get(object);
    if (known) return known;
    const document = tryParseJson(textAt(object, "data", RELEASE_KEY) ?? "");
    // The document is used as it was stored, because parsing could add defaults and so change its id.
    const release = ReleaseDocument.safeParse(document).success
      ? new Release(document as ReleaseDocument)
      : undefined;
    if (release?.id !== id)
      throw new Failure(
        "InvalidSpec",
        `the ConfigMap ${object.metadata.name} is damaged or comes from a newer kubebundle version; upgrade kubebundle, or delete it`,
        { permanent: true },
      );
    this.#parsed.set(object, release);
    return release;
  }
}

function prefixOf({ metadata }: BundleSet): string {
  return `${metadata.name}-release-`;
}
