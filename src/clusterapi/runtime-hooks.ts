import type { JsonObject } from "../../schemas/json.ts";

const API_VERSION = "hooks.runtime.cluster.x-k8s.io/v1alpha1";
export const HOOK_TIMEOUT_SECONDS = 10;
const RETRY_SECONDS = 5;

/**
 * Every Cluster API version with the Runtime SDK supports these hooks. Registering a single hook that it does not
 * know would make it reject all of them.
 */
const RUNTIME_HOOKS = ["BeforeClusterUpgrade", "AfterControlPlaneUpgrade", "BeforeClusterDelete"] as const;
export type RuntimeHook = (typeof RUNTIME_HOOKS)[number];

export const DISCOVERY_PATH = `/${API_VERSION}/discovery`;

function handlerOf(hook: RuntimeHook): string {
  return hook.replaceAll(/(?<=.)[A-Z]/g, "-$&").toLowerCase();
}

export function hookAt(path: string): RuntimeHook | undefined {
  return RUNTIME_HOOKS.find((hook) => path === `/${API_VERSION}/${hook.toLowerCase()}/${handlerOf(hook)}`);
}

export function discoveryResponse(): JsonObject {
  const handlers = RUNTIME_HOOKS.map((hook) => ({
    name: handlerOf(hook),
    requestHook: { apiVersion: API_VERSION, hook },
    timeoutSeconds: HOOK_TIMEOUT_SECONDS,
    failurePolicy: "Fail",
  }));
  return { apiVersion: API_VERSION, kind: "DiscoveryResponse", status: "Success", handlers };
}

/**
 * Builds a hook's response, which blocks the operation if `reasons` is set. The status is never Failure, because
 * Cluster API treats that as an error under every `failurePolicy`.
 */
export function hookResponse(hook: RuntimeHook, reasons: string | undefined): JsonObject {
  return {
    apiVersion: API_VERSION,
    kind: `${hook}Response`,
    status: "Success",
    message: reasons,
    retryAfterSeconds: reasons ? RETRY_SECONDS : 0,
  };
}
