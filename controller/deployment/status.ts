import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { HistoryEntry } from "../../schemas/api/deployment-status.ts";
import { type Condition, findCondition } from "../../schemas/api/resource.ts";
import { timestamp } from "../../src/base/time.ts";
import { tagOf } from "../../src/source/revision.ts";
import type { Inputs } from "./inputs.ts";

const LENGTH = 10;

/** Unchanged if the revision is already the latest, except that it may have become healthy since. */
export function withRevision(
  history: HistoryEntry[] | undefined,
  revision: string,
  healthy: boolean,
  now: string,
): HistoryEntry[] {
  const [latest, ...earlier] = history ?? [];
  if (latest?.revision === revision) return [{ ...latest, healthy: latest.healthy || healthy }, ...earlier];
  return [{ revision, appliedAt: now, healthy }, ...(history ?? [])].slice(0, LENGTH);
}

/** Which input a status speaks of, beside its generation. */
export interface AppliedInput {
  revision: string;
  version: string | undefined;
  kubernetesVersion: string | undefined;
  inputDigest: string;
}

export function appliedInputOf(revision: string, version: string | undefined, inputs: Inputs): AppliedInput {
  return {
    revision,
    version: version ?? tagOf(revision),
    kubernetesVersion: inputs.render.builtIns?.KUBERNETES_VERSION,
    inputDigest: inputs.digest,
  };
}

export type StatusFields = Partial<NonNullable<BundleDeployment["status"]>>;

export function appliedStatus(
  { metadata, status }: BundleDeployment,
  { revision, version, kubernetesVersion, inputDigest }: AppliedInput,
  healthy: boolean,
): StatusFields {
  return {
    appliedRevision: revision,
    appliedVersion: version,
    appliedGeneration: metadata.generation,
    appliedKubernetesVersion: kubernetesVersion,
    appliedInput: inputDigest,
    history: withRevision(status?.history, revision, healthy, timestamp()),
  };
}

/** The Ready condition, if it is true and was reached with this same input. */
export function readyFor(
  { metadata, status }: BundleDeployment,
  { revision, inputDigest }: AppliedInput,
): Condition | undefined {
  const ready = findCondition(status, "Ready");
  const isSameInput =
    ready?.observedGeneration === metadata.generation &&
    status?.appliedRevision === revision &&
    (status.appliedInput ?? inputDigest) === inputDigest;
  return isSameInput && ready?.status === "True" ? ready : undefined;
}
