// The source side has three parts. `fetcher.ts` resolves, verifies and stores a Bundle's revisions. This reconciler
// keeps the Bundle's status current. `server.ts` serves the stored artifacts over HTTP.
import { type Artifact, BUNDLE, type Bundle, SOURCE_VERIFIED } from "../../schemas/api/bundle.ts";
import type { Reason } from "../../schemas/api/reasons.ts";
import { Failure } from "../../src/base/failure.ts";
import { describeSigner } from "../../src/signature/verify.ts";
import type { Secrets } from "../../src/source/oci/fetch.ts";
import { describeSkipped } from "../../src/source/oci/select-tag.ts";
import { canServe } from "../../src/source/policy.ts";
import { isResolved, sourceOf } from "../../src/source/resolved.ts";
import {
  orFailed,
  type ReconcileContext,
  type Reconciler,
  type ReconcileResult,
  type ResourceUpdate,
  waitingOn,
  withUpdate,
} from "../runtime/reconciler.ts";
import type { Fetcher } from "./fetcher.ts";
import { readSecrets, type SecretStores } from "./secrets.ts";

const VERIFICATION_FAILURES: Reason[] = ["VerificationFailed", "InvalidKey"];

export function bundleReconciler(
  { source, index, policy }: Fetcher,
  stores: SecretStores,
): Reconciler<Bundle> {
  /** The last good artifact stays in the status, however the reconcile ends. */
  function lastGood(bundle: Bundle): ResourceUpdate<Bundle> {
    const previous = bundle.status?.artifact;
    const artifact = previous && canServe(bundle, policy) ? source.withUrl(bundle, previous) : undefined;
    // A status from an older kubebundle version lacks the field.
    const isUnchanged =
      bundle.status?.observedGeneration === bundle.metadata.generation && isResolved(bundle);
    const resolvedFrom = bundle.status?.resolvedFrom ?? (isUnchanged ? sourceOf(bundle.spec) : undefined);
    return {
      status: { artifact, resolvedFrom: artifact && resolvedFrom },
      conditions: bundle.spec.verify ? {} : { [SOURCE_VERIFIED]: undefined },
    };
  }

  async function refresh(
    bundle: Bundle,
    kept: Artifact | undefined,
    ctx: ReconcileContext,
  ): Promise<ReconcileResult<Bundle>> {
    if (ctx.unknownFields) return waitingOn(ctx.unknownFields);
    let secrets: Secrets | undefined;
    try {
      secrets = await readSecrets(bundle, stores, ctx);
      const { artifact, verified, skipped } = await source.refresh(bundle, secrets, ctx.signal);
      const signed = verified && `revision ${artifact.revision} is signed by ${describeSigner(verified)}`;
      return {
        kind: "ready",
        message: `serving revision ${artifact.revision}${describeSkipped({ skipped })}`,
        status: { artifact, resolvedFrom: sourceOf(bundle.spec) },
        conditions: signed
          ? { [SOURCE_VERIFIED]: { status: "True", reason: "Succeeded", message: signed } }
          : {},
      };
    } catch (error) {
      const conditions: ResourceUpdate["conditions"] = {};
      if (error instanceof Failure && bundle.spec.verify) {
        const { reason, message } = error;
        if (VERIFICATION_FAILURES.includes(reason))
          conditions[SOURCE_VERIFIED] = { status: "False", reason, message };
        else if (kept && !(secrets?.trust && source.hasVerified(bundle, kept.revision, secrets.trust)))
          conditions[SOURCE_VERIFIED] = {
            status: "Unknown",
            reason,
            message: `the revision could not be verified with the current keys or identities: ${message}`,
          };
      }
      return { kind: "failed", error, conditions };
    }
  }

  return {
    definition: BUNDLE,
    groupOf: ({ spec }) => spec.url.split("/")[2] ?? "",

    async reconcile(bundle, ctx) {
      const update = lastGood(bundle);
      return withUpdate(update, await refresh(bundle, update.status?.artifact, ctx));
    },

    async reconcileSuspended(bundle) {
      const update = lastGood(bundle);
      const kept = update.status?.artifact;
      if (kept) return { ...update, ...(await orFailed(index.requireFile(bundle, kept).then(() => ({})))) };
      if (!bundle.status?.artifact) return update;
      const message =
        "the artifact was never verified, so it is no longer served; set spec.verify and resume the Bundle";
      return { ...update, error: new Failure("VerificationFailed", message, { permanent: true }) };
    },
  };
}
