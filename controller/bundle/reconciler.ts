import { type Artifact, BUNDLE, type Bundle, SOURCE_VERIFIED } from "../../schemas/api/bundle.ts";
import type { Reason } from "../../schemas/api/reasons.ts";
import { Failure } from "../../src/base/failure.ts";
import { describeSigner } from "../../src/signature/verify.ts";
import type { Secrets, Source } from "../../src/source/oci/fetch.ts";
import { describeSkipped } from "../../src/source/oci/select-tag.ts";
import { mayStayInService, type SourcePolicy } from "../../src/source/policy.ts";
import { isResolved, sourceOf } from "../../src/source/resolved.ts";
import { type Pass, type Reconciler, waitingOn } from "../runtime/reconciler.ts";
import { readSecrets, type SecretStores } from "./secrets.ts";

const VERDICTS: Reason[] = ["VerificationFailed", "InvalidKey"];

export interface BundleSurroundings {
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
}: BundleSurroundings): Reconciler<Bundle> {
  /** The last good artifact stays in the status, however the pass ends. */
  function keepLastGood(bundle: Bundle, pass: Pass<Bundle>): Artifact | undefined {
    const previous = bundle.status?.artifact;
    const artifact =
      previous && mayStayInService(bundle, policy) ? source.addressed(bundle, previous) : undefined;
    // A status from an earlier version of kubebundle lacks the field.
    const isUnchanged =
      bundle.status?.observedGeneration === bundle.metadata.generation && isResolved(bundle);
    const resolvedFrom = bundle.status?.resolvedFrom ?? (isUnchanged ? sourceOf(bundle.spec) : undefined);
    pass.setStatus({ artifact, resolvedFrom: artifact && resolvedFrom });
    if (!bundle.spec.verify) pass.setCondition(SOURCE_VERIFIED, undefined);
    return artifact;
  }

  return {
    definition: BUNDLE,
    groupOf: ({ spec }) => spec.url.split("/")[2] ?? "",

    async reconcile(bundle, pass) {
      const kept = keepLastGood(bundle, pass);
      if (pass.unknownFields) return waitingOn(pass.unknownFields);
      let secrets: Secrets | undefined;
      try {
        secrets = await readSecrets(bundle, stores, pass);
        const { artifact, verified, skipped } = await source.refresh(bundle, secrets, pass.signal);
        pass.setStatus({ artifact, resolvedFrom: sourceOf(bundle.spec) });
        if (verified) {
          pass.setCondition(SOURCE_VERIFIED, {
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
          pass.setCondition(SOURCE_VERIFIED, { status: "False", reason, message });
        } else if (kept && !(secrets?.trust && source.hasVerified(bundle, kept.revision, secrets.trust))) {
          pass.setCondition(SOURCE_VERIFIED, {
            status: "Unknown",
            reason,
            message: `the present keys or identities could not be tried: ${message}`,
          });
        }
        throw error;
      }
    },

    async whileSuspended(bundle, pass) {
      const kept = keepLastGood(bundle, pass);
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
