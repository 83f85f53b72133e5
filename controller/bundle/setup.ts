import type { Bundle } from "../../schemas/api/bundle.ts";
import { Controller } from "../runtime/controller.ts";
import type { Log } from "../runtime/log.ts";
import type { ResourceStore } from "../runtime/resource-store.ts";
import type { Fetcher } from "./fetcher.ts";
import { bundleReconciler } from "./reconciler.ts";
import type { SecretStores } from "./secrets.ts";

export interface BundleControllerDeps {
  bundles: ResourceStore<Bundle>;
  stores: SecretStores;
  fetcher: Fetcher;
  log: Log;
}

export function setupBundleController({
  bundles,
  stores,
  fetcher,
  log,
}: BundleControllerDeps): Controller<Bundle> {
  const controller = new Controller(bundleReconciler(fetcher, stores), bundles, log);
  fetcher.index.onMissing = (key) => controller.enqueueUnlessThrottled(key, { unlessFailing: true });
  for (const { type, changes } of [stores.secrets, stores.serviceAccounts])
    controller.watch(type.kind, changes);
  controller.start();
  return controller;
}
