import { BUNDLE, type Bundle } from "../../schemas/bundle.ts";
import type { Source } from "../../src/source/source.ts";
import type { Reconciler } from "../runtime/reconciler.ts";

export function bundleReconciler(source: Source): Reconciler<Bundle> {
  return {
    definition: BUNDLE,
    groupOf: ({ spec }) => spec.url.split("/")[2] ?? "",
    async reconcile(bundle, pass) {
      // A failure keeps the last artifact in service, at this process's address.
      const previous = bundle.status?.artifact;
      if (previous) pass.setStatus({ artifact: source.addressed(bundle, previous) });

      const artifact = await source.refresh(bundle, pass.signal);
      pass.setStatus({ artifact });
      return { kind: "ready", message: `serving revision ${artifact.revision}` };
    },
  };
}
