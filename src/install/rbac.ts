import { RESOURCES } from "../../schemas/api/crd.ts";
import { groupOf } from "../../schemas/external/object.ts";
import type { JsonObject } from "../../schemas/json.ts";
import { CLUSTER_API_GROUP } from "../clusterapi/cluster.ts";

const READ = ["get", "list", "watch"];
const MANAGE = [...READ, "create", "update", "delete"];
const OUR_PLURALS = RESOURCES.map(({ plural }) => plural);
const OUR_GROUP = groupOf(RESOURCES[0]?.apiVersion ?? "");

function rule(group: string, resources: string[], verbs: string[]): JsonObject {
  return { apiGroups: [group], resources, verbs };
}

/**
 * The controller's permissions in the management cluster. Target clusters are accessed with their own
 * kubeconfigs, or by impersonation.
 */
export const CLUSTER_RULES = [
  rule(OUR_GROUP, OUR_PLURALS, [...READ, "patch"]),
  rule(
    OUR_GROUP,
    OUR_PLURALS.map((plural) => `${plural}/status`),
    ["patch"],
  ),
  // Needed to set owner references that block deletion.
  rule(
    OUR_GROUP,
    OUR_PLURALS.map((plural) => `${plural}/finalizers`),
    ["update"],
  ),
  rule(OUR_GROUP, ["bundledeployments"], ["create", "update", "delete"]),
  // The controller writes ConfigMaps to store a set's releases.
  rule("", ["configmaps"], [...READ, "create", "patch", "delete"]),
  // The controller writes Secrets to store a HelmRelease's values.
  rule("", ["secrets"], MANAGE),
  rule("", ["serviceaccounts"], [...READ, "impersonate"]),
  rule("", ["events"], ["create"]),
  rule("apiextensions.k8s.io", ["customresourcedefinitions"], READ),
  rule(CLUSTER_API_GROUP, ["clusters", "machines"], [...READ, "patch"]),
  rule(CLUSTER_API_GROUP, ["clusters/status"], ["patch"]),
  rule(`controlplane.${CLUSTER_API_GROUP}`, ["*"], READ),
  rule(`infrastructure.${CLUSTER_API_GROUP}`, ["*"], READ),
  rule("source.toolkit.fluxcd.io", ["externalartifacts"], MANAGE),
  rule("source.toolkit.fluxcd.io", ["externalartifacts/status"], ["update"]),
  rule("kustomize.toolkit.fluxcd.io", ["kustomizations"], [...MANAGE, "patch"]),
  rule("helm.toolkit.fluxcd.io", ["helmreleases"], [...MANAGE, "patch"]),
];

/** The controller's permissions in its own namespace. */
export const OWN_RULES = [rule("coordination.k8s.io", ["leases"], ["get", "create", "update", "patch"])];
