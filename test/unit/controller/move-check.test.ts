import { expect, it } from "vitest";
import { Cache } from "../../../controller/runtime/cache.ts";
import { UNTRACKED } from "../../../controller/runtime/reconciler.ts";
import { findUnmovedReferences } from "../../../controller/set/move-check.ts";
import { configMap, secret } from "../../support/objects.ts";

function readerOf(object) {
  const changes = new Cache();
  changes.update(object);
  return { type: object, changes, get: async () => object };
}

it("lists a chart's values among the objects that clusterctl move would leave behind", async () => {
  const namespace = "fleet";
  const stores = {
    secrets: readerOf(secret("passwords", {}, { namespace })),
    configMaps: readerOf(configMap("values", {}, { namespace })),
  };
  const valuesFrom = [{ secretRef: { name: "passwords" } }, { configMapRef: { name: "values" } }];
  const deployments = [{ spec: { helm: { valuesFrom } }, cluster: { metadata: { namespace, name: "c" } } }];
  expect(await findUnmovedReferences({ namespace, bundles: [], deployments }, stores, UNTRACKED)).toEqual([
    "ConfigMap/values",
    "Secret/passwords",
  ]);
});
