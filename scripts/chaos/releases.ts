import type { KubeObject } from "../../schemas/external/object.ts";
import { daemonSet, NEVER_READY } from "../../test/bed/nodes.ts";

export const NAMESPACE = "addon";

export interface Release {
  number: number;
  /** A broken release never becomes healthy. A forged release is signed with an untrusted key. */
  quality: "good" | "broken" | "unsigned" | "forged";
  hasExtra: boolean;
}

export function configMap(name: string, data: Record<string, string> = {}): KubeObject {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { namespace: NAMESPACE, name }, data };
}

export function isUntrusted(release: Release | undefined): boolean {
  return release?.quality === "unsigned" || release?.quality === "forged";
}

export function imageOf({ number, quality }: Release): string {
  return `agent:${number}${quality === "broken" ? `-${NEVER_READY}` : ""}`;
}

/** Some objects are in every release, one is only in this release, and `extra` is in some releases. */
export function objectsOf(release: Release): KubeObject[] {
  const agent = daemonSet("agent", imageOf(release));
  return [
    { apiVersion: "v1", kind: "Namespace", metadata: { name: NAMESPACE } },
    { ...agent, metadata: { ...agent.metadata, namespace: NAMESPACE } },
    configMap("settings", { release: String(release.number) }),
    configMap(`only-${release.number}`),
    ...(release.hasExtra ? [configMap("extra")] : []),
  ];
}

/** Returns the number of the only release that contains an object with this name. */
export function releaseNumberIn(name: string): number | undefined {
  return name.startsWith("only-") ? Number(name.slice("only-".length)) : undefined;
}
