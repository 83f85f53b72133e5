import type { ResourceType } from "../../schemas/external/object.ts";
import { objectsAt, textAt } from "../base/json.ts";
import { toKubernetesVersion } from "../base/semver-range.ts";
import { hasStatus } from "./api-error.ts";
import { groupVersionPath, type KubeApi } from "./client.ts";

/**
 * The resource types that a cluster served when last asked, by API version. The cache lives as long as the
 * connection.
 */
export type DiscoveryCache = Map<string, ResourceType[]>;

/**
 * Maps kinds to API resources during one reconcile. Each API group is requested only if needed and at most once, so
 * an unrelated broken group has no effect. Only a 404 means that a group is absent; a 503 is an error.
 */
export class Discovery {
  readonly #api: KubeApi;
  readonly #cache: DiscoveryCache;
  readonly #requests = new Map<string, Promise<ResourceType[]>>();

  constructor(api: KubeApi, cache: DiscoveryCache) {
    this.#api = api;
    this.#cache = cache;
  }

  async find(apiVersion: string, kind: string): Promise<ResourceType | undefined> {
    const isKind = (type: ResourceType): boolean => type.kind === kind;
    return this.#cache.get(apiVersion)?.find(isKind) ?? (await this.#fetchOnce(apiVersion)).find(isKind);
  }

  /** Finds a kind in any version of its group, for an object whose applied version the cluster has stopped serving. */
  async findInGroup(group: string, kind: string): Promise<ResourceType | undefined> {
    const versions = group
      ? objectsAt(await this.#read(`/apis/${group}`), "versions").flatMap(
          (entry) => textAt(entry, "groupVersion") ?? [],
        )
      : ["v1"];
    for (const apiVersion of versions) {
      const type = (await this.#fetchOnce(apiVersion)).find((candidate) => candidate.kind === kind);
      if (type) return type;
    }
    return undefined;
  }

  /** Drops an API version from the cache. Call it when a discovered path turns out not to exist. */
  forget(apiVersion: string): void {
    this.#cache.delete(apiVersion);
    this.#requests.delete(apiVersion);
  }

  #fetchOnce(apiVersion: string): Promise<ResourceType[]> {
    const request = this.#requests.get(apiVersion) ?? this.#fetch(apiVersion);
    this.#requests.set(apiVersion, request);
    return request;
  }

  async #fetch(apiVersion: string): Promise<ResourceType[]> {
    const types = objectsAt(await this.#read(groupVersionPath(apiVersion)), "resources")
      .map((entry) => ({
        apiVersion,
        kind: textAt(entry, "kind") ?? "",
        plural: textAt(entry, "name") ?? "",
        namespaced: entry.namespaced === true,
      }))
      .filter(({ plural }) => !plural.includes("/"));
    this.#cache.set(apiVersion, types);
    return types;
  }

  async #read(path: string): Promise<unknown> {
    try {
      return await this.#api.send({ path });
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
      // A proxy or a wrong address answers 404 to every request. This request fails in that case.
      await this.#api.send({ path: "/api" });
      return undefined;
    }
  }
}

const AGGREGATED =
  "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";

/**
 * Lists all APIs of a cluster in Helm's form: `apps/v1` and `apps/v1/Deployment`. Aggregated discovery needs two
 * requests, and a broken API group does not fail them.
 */
export async function listApis(api: KubeApi): Promise<string[]> {
  const lists = await Promise.all(["/api", "/apis"].map((path) => api.send({ path, accept: AGGREGATED })));
  const apis = lists
    .flatMap((list) => objectsAt(list, "items"))
    .flatMap((group) =>
      objectsAt(group, "versions").flatMap((version) => {
        const name = [textAt(group, "metadata", "name"), textAt(version, "version")]
          .filter(Boolean)
          .join("/");
        const resources = objectsAt(version, "resources").flatMap((resource) => [
          resource,
          ...objectsAt(resource, "subresources"),
        ]);
        return [
          name,
          ...resources.map((resource) => `${name}/${textAt(resource, "responseKind", "kind") ?? ""}`),
        ];
      }),
    );
  return [...new Set(apis)].filter((name) => /^[\w./-]*\w$/.test(name)).sort();
}

export async function getServerVersion(api: KubeApi): Promise<string | undefined> {
  return toKubernetesVersion(textAt(await api.getCached("/version"), "gitVersion"));
}
