import { objectsAt, textAt } from "../json.ts";
import type { KubeApi } from "./api.ts";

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
