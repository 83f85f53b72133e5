import type { BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import type { HistoryEntry } from "../../schemas/api/deployment-status.ts";
import { type Condition, findCondition } from "../../schemas/api/resource.ts";
import { timestamp } from "../../src/base/time.ts";
import { tagOf } from "../../src/source/revision.ts";
import type { Inputs } from "./inputs.ts";

const MAX_HISTORY_LENGTH = 10;

/** Adds a revision to the history. If it is already the latest entry, only its health is updated. */
export function withRevision(
  history: HistoryEntry[] | undefined,
  revision: string,
  healthy: boolean,
  now: string,
): HistoryEntry[] {
  const [latest, ...previous] = history ?? [];
  if (latest?.revision === revision) return [{ ...latest, healthy: latest.healthy || healthy }, ...previous];
  return [{ revision, appliedAt: now, healthy }, ...(history ?? [])].slice(0, MAX_HISTORY_LENGTH);
}

/** Identifies the input that a status refers to, together with the generation. */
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

/** Returns the Ready condition, if it is true and was reached with this same input. */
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
