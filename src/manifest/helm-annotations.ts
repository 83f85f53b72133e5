import type { KubeObject } from "../../schemas/external/object.ts";

const HOOK = "helm.sh/hook";
const RUN_EVENTS = /^(pre|post)-(install|upgrade|delete)$/;

function parseListAnnotation({ metadata }: KubeObject, annotation: string): string[] {
  return metadata.annotations?.[annotation]?.split(",").map((word) => word.trim().toLowerCase()) ?? [];
}

export function isHook({ metadata }: KubeObject): boolean {
  return HOOK in (metadata.annotations ?? {});
}

/** Returns the events on which a Helm hook runs. Test and rollback events are excluded. */
export function hookEventsOf(object: KubeObject): string[] {
  return parseListAnnotation(object, HOOK).filter((event) => RUN_EVENTS.test(event));
}

export function hookWeightOf(object: KubeObject): number {
  return Number(parseListAnnotation(object, `${HOOK}-weight`)[0]) || 0;
}

export function isDeletedOnSuccess(object: KubeObject): boolean {
  return parseListAnnotation(object, `${HOOK}-delete-policy`).includes("hook-succeeded");
}

export function withHookEvents(hook: KubeObject, events: string[]): KubeObject {
  const annotations = { ...hook.metadata.annotations, [HOOK]: events.join() };
  return { ...hook, metadata: { ...hook.metadata, annotations } };
}
