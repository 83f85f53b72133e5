import type { ResourceType } from "../../schemas/object.ts";
import { objectsAt, textAt } from "../json.ts";
import { hasStatus } from "./api-error.ts";
import { groupVersionPath, type KubeApi } from "./api.ts";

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
