import { type Artifact, BUNDLE, type Bundle, SOURCE_VERIFIED } from "../../schemas/api/bundle.ts";
import type { Reason } from "../../schemas/api/reasons.ts";
import { Failure } from "../../src/base/failure.ts";
import { describeSigner } from "../../src/signature/verify.ts";
import type { Secrets, Source } from "../../src/source/oci/fetch.ts";
import { describeSkipped } from "../../src/source/oci/select-tag.ts";
import { canServe, type SourcePolicy } from "../../src/source/policy.ts";
import { isResolved, sourceOf } from "../../src/source/resolved.ts";
import { type ReconcileContext, type Reconciler, waitingOn } from "../runtime/reconciler.ts";
import { readSecrets, type SecretStores } from "./secrets.ts";

const VERDICTS: Reason[] = ["VerificationFailed", "InvalidKey"];

export interface BundleReconcilerDeps {
  source: Source;
  stores: SecretStores;
  policy: SourcePolicy;
  /** Fails unless the artifact's file is in the store, or can be put back. */
  requireFile: (bundle: Bundle, artifact: Artifact) => Promise<void>;
}

export function bundleReconciler({
  source,
  stores,
  policy,
  requireFile,
}: BundleReconcilerDeps): Reconciler<Bundle> {
  /** The last good artifact stays in the status, however the pass ends. */
  function keepLastGood(bundle: Bundle, ctx: ReconcileContext<Bundle>): Artifact | undefined {
    const previous = bundle.status?.artifact;
    const artifact = previous && canServe(bundle, policy) ? source.addressed(bundle, previous) : undefined;
    // A status from an earlier version of kubebundle lacks the field.
    const isUnchanged =
      bundle.status?.observedGeneration === bundle.metadata.generation && isResolved(bundle);
    const resolvedFrom = bundle.status?.resolvedFrom ?? (isUnchanged ? sourceOf(bundle.spec) : undefined);
    ctx.setStatus({ artifact, resolvedFrom: artifact && resolvedFrom });
    if (!bundle.spec.verify) ctx.setCondition(SOURCE_VERIFIED, undefined);
    return artifact;
  }

  return {
    definition: BUNDLE,
    groupOf: ({ spec }) => spec.url.split("/")[2] ?? "",

    async reconcile(bundle, ctx) {
      const kept = keepLastGood(bundle, ctx);
      if (ctx.unknownFields) return waitingOn(ctx.unknownFields);
      let secrets: Secrets | undefined;
      try {
        secrets = await readSecrets(bundle, stores, ctx);
        const { artifact, verified, skipped } = await source.refresh(bundle, secrets, ctx.signal);
        ctx.setStatus({ artifact, resolvedFrom: sourceOf(bundle.spec) });
        if (verified) {
          ctx.setCondition(SOURCE_VERIFIED, {
            status: "True",
            reason: "Succeeded",
            message: `revision ${artifact.revision} is signed by ${describeSigner(verified)}`,
          });
        }
        return {
          kind: "ready",
          message: `serving revision ${artifact.revision}${describeSkipped({ skipped })}`,
        };
      } catch (error) {
        if (!(error instanceof Failure) || !bundle.spec.verify) throw error;
        const { reason, message } = error;
        if (VERDICTS.includes(reason)) {
          ctx.setCondition(SOURCE_VERIFIED, { status: "False", reason, message });
        } else if (kept && !(secrets?.trust && source.hasVerified(bundle, kept.revision, secrets.trust))) {
          ctx.setCondition(SOURCE_VERIFIED, {
            status: "Unknown",
            reason,
            message: `the present keys or identities could not be tried: ${message}`,
          });
        }
        throw error;
      }
    },

    async reconcileSuspended(bundle, ctx) {
      const kept = keepLastGood(bundle, ctx);
      if (kept) return requireFile(bundle, kept);
      if (bundle.status?.artifact)
        throw new Failure(
          "VerificationFailed",
          "its artifact was never verified, and so is withdrawn; resume it, with spec.verify set",
          { permanent: true },
        );
    },
  };
}
