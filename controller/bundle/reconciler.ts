import { BUNDLE, type Bundle, SOURCE_VERIFIED } from "../../schemas/bundle.ts";
import type { Reason } from "../../schemas/reasons.ts";
import { findCondition } from "../../schemas/resource.ts";
import { Failure } from "../../src/failure.ts";
import { describeSigner } from "../../src/signature/verify.ts";
import type { SourcePolicy } from "../../src/source/policy.ts";
import type { Source } from "../../src/source/source.ts";
import { describeSkipped } from "../../src/source/versions.ts";
import type { Reconciler } from "../runtime/reconciler.ts";
import { readSecrets, type SecretStores } from "./secrets.ts";

const VERDICTS: Reason[] = ["VerificationFailed", "InvalidKey"];

export function bundleReconciler(
  source: Source,
  stores: SecretStores,
  policy: SourcePolicy,
): Reconciler<Bundle> {
  return {
    definition: BUNDLE,
    groupOf: ({ spec }) => spec.url.split("/")[2] ?? "",
    async reconcile(bundle, pass) {
      const { verify } = bundle.spec;
      // A failure keeps the last artifact in service, but one from before verification was asked for is not "good".
      const previous = bundle.status?.artifact;
      const wasVerified = verify !== undefined && findCondition(bundle.status, SOURCE_VERIFIED) !== undefined;
      const isKept = previous && (wasVerified || !(verify ?? policy.requireVerification));
      pass.setStatus({ artifact: isKept ? source.addressed(bundle, previous) : undefined });
      if (!verify) pass.setCondition(SOURCE_VERIFIED, undefined);

      try {
        const { artifact, verified, skipped } = await source.refresh(
          bundle,
          await readSecrets(bundle, stores, pass),
          pass.signal,
        );
        pass.setStatus({ artifact });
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
        if (error instanceof Failure && VERDICTS.includes(error.reason)) {
          pass.setCondition(SOURCE_VERIFIED, {
            status: "False",
            reason: error.reason,
            message: error.message,
          });
        }
        throw error;
      }
    },
  };
}
