import type { KubeObject } from "../../schemas/external/object.ts";
import { daemonSet, NEVER_READY } from "../../test/bed/nodes.ts";

export const NAMESPACE = "addon";

export interface Release {
  number: number;
  /** A broken one never becomes healthy, and a forged one is signed with another key. */
  nature: "good" | "broken" | "unsigned" | "forged";
  hasExtra: boolean;
}

export function configMap(name: string, data: Record<string, string> = {}): KubeObject {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { namespace: NAMESPACE, name }, data };
}

export function isUntrusted(release: Release | undefined): boolean {
  return release?.nature === "unsigned" || release?.nature === "forged";
}

export function imageOf({ number, nature }: Release): string {
  return `agent:${number}${nature === "broken" ? `-${NEVER_READY}` : ""}`;
}

/** Some objects are in every release, one is in this alone, and one comes and goes. */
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

/** The release that an object of this name belongs to alone. */
export function releaseNumberIn(name: string): number | undefined {
  return name.startsWith("only-") ? Number(name.slice("only-".length)) : undefined;
}
