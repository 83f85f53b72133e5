import type { ResourceType } from "../../schemas/external/object.ts";
import { objectsAt, textAt } from "../base/json.ts";
import { toKubernetesVersion } from "../base/semver-range.ts";
import { hasStatus } from "./api-error.ts";
import { groupVersionPath, type KubeApi } from "./client.ts";

/** What a cluster was last seen to serve, by API version. It lives as long as the connection. */
export type DiscoveryCache = Map<string, ResourceType[]>;

/**
 * Finds where kinds are served, for one pass over a cluster. It asks only about the groups that it needs,
 * so a broken one elsewhere does no harm, and at most once each. Only a 404 means absent; a 503 is an error.
 */
export class Discovery {
  readonly #api: KubeApi;
  readonly #cache: DiscoveryCache;
  readonly #asked = new Map<string, Promise<ResourceType[]>>();

  constructor(api: KubeApi, cache: DiscoveryCache) {
    this.#api = api;
    this.#cache = cache;
  }

  async find(apiVersion: string, kind: string): Promise<ResourceType | undefined> {
    const isKind = (type: ResourceType): boolean => type.kind === kind;
    return this.#cache.get(apiVersion)?.find(isKind) ?? (await this.#ask(apiVersion)).find(isKind);
  }

  /** For an object that was applied under a version which the cluster has since stopped serving. */
  async findInGroup(group: string, kind: string): Promise<ResourceType | undefined> {
    const versions = group
      ? objectsAt(await this.#read(`/apis/${group}`), "versions").flatMap(
          (entry) => textAt(entry, "groupVersion") ?? [],
        )
      : ["v1"];
    for (const apiVersion of versions) {
      const type = (await this.#ask(apiVersion)).find((candidate) => candidate.kind === kind);
      if (type) return type;
    }
    return undefined;
  }

  /** Call it when a path that was discovered turns out not to exist. */
  forget(apiVersion: string): void {
    this.#cache.delete(apiVersion);
    this.#asked.delete(apiVersion);
  }

  #ask(apiVersion: string): Promise<ResourceType[]> {
    const asked = this.#asked.get(apiVersion) ?? this.#fetch(apiVersion);
    this.#asked.set(apiVersion, asked);
    return asked;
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
      // A proxy or a wrong address answers 404 to everything, and then this fails too.
      await this.#api.send({ path: "/api" });
      return undefined;
    }
  }
}

const AGGREGATED =
  "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";

/** All that a cluster serves, as Helm lists it: `apps/v1` and `apps/v1/Deployment`. It takes two requests, and no broken group fails them. */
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
  return toKubernetesVersion(textAt(await api.getRecent("/version"), "gitVersion"));
}
