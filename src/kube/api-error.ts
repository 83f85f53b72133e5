import { Failure } from "../base/failure.ts";
import { objectsAt, textAt } from "../base/json.ts";
import { describeNetworkError, isUntrustedCertificate } from "../net/errors.ts";

/** An error response from the API server. */
export class ApiError extends Failure {
  readonly status: number;
  /** The fields that a validation error names, each with its message. */
  readonly causes: { field: string; message: string }[];
  /** The kind of the object that a 404 did not find. Undefined if the API path itself is unknown. */
  readonly missing: string | undefined;

  constructor(server: URL, status: number, body: unknown, retryAfterMs?: number) {
    const isStatus = textAt(body, "kind") === "Status";
    const serverMessage = isStatus ? textAt(body, "message") : undefined;
    const message =
      status === 401
        ? `the cluster at ${server.host} does not accept the credentials (401); renew them in the kubeconfig`
        : (serverMessage ?? `the cluster at ${server.host} answered ${status}`);
    super(status === 401 ? "AuthenticationFailed" : "ClusterError", message, { retryAfterMs });
    this.status = status;
    this.missing =
      status === 404 && isStatus && textAt(body, "details", "name")
        ? textAt(body, "details", "kind")
        : undefined;
    this.causes = objectsAt(body, "details", "causes").map((cause) => ({
      field: textAt(cause, "field") ?? "",
      message: textAt(cause, "message") ?? "",
    }));
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/**
 * Reports whether the API server says that the object does not exist. A 404 from a proxy, or for an unknown kind,
 * does not count.
 */
export function isAbsent(error: unknown): boolean {
  return error instanceof ApiError && error.missing !== undefined;
}

/** Reports whether the error affects the whole cluster, so that requests for other objects would fail too. */
export function abortsReconcile(error: unknown): boolean {
  return !(error instanceof Failure) || error.reason === "ClusterUnreachable" || hasStatus(error, 401);
}

/** Returns undefined if an optional request fails. An error that affects the whole cluster is still thrown. */
export async function optionalRequest<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (abortsReconcile(error)) throw error;
    return undefined;
  }
}

export function clusterUnreachable(server: URL, error: unknown): Failure {
  if (error instanceof Failure) return error;
  const remedy = isUntrustedCertificate(error)
    ? "check certificate-authority-data in the kubeconfig"
    : "check that it is running and that the kubeconfig has its address";
  const message = `cannot reach the cluster at ${server.host}: ${describeNetworkError(error)}; ${remedy}`;
  return new Failure("ClusterUnreachable", message, { cause: error });
}
