import { readWholeFile } from "../../../base/disk.ts";
import { Failure } from "../../../base/failure.ts";
import { textAt, tryParseJson } from "../../../base/json.ts";
import { readAtMost } from "../../../base/limits.ts";
import { describeNetworkError } from "../../../net/errors.ts";
import { createTrustedPool } from "../../../net/pools.ts";
import { proxyFor } from "../../../net/proxy.ts";

export type Environment = Record<string, string | undefined>;

export interface CloudLogin {
  username: string;
  password: string;
  lifetimeMs: number;
}

/** Exchanges the workload identity of the controller's pod for a registry login. */
export interface CloudProvider {
  /** The only hosts, besides loopback, that may receive the login. */
  hosts: RegExp;
  /** `registry` is the origin of the registry's API. */
  login(registry: URL, env: Environment): Promise<CloudLogin>;
}

function cloudFailure(problem: string): Failure {
  return new Failure(
    "AuthenticationFailed",
    `cannot get a cloud login: ${problem}; check the workload identity of the controller's ServiceAccount`,
  );
}

export function required(value: string | undefined, what: string): string {
  if (!value) throw cloudFailure(`${what} is missing`);
  return value;
}

/** Reads the token file on every call, because the kubelet rotates it. */
export async function readTokenFile(env: Environment, variable: string): Promise<string> {
  return (await readWholeFile(required(env[variable], `the variable ${variable}`))).toString().trim();
}

export interface CloudRequest {
  headers?: Record<string, string>;
  body?: string;
  form?: Record<string, string>;
}

/**
 * Calls a cloud endpoint and returns its JSON response. The address comes from the pod's environment, not from a
 * Bundle, so it may be link-local. Redirects are not followed.
 */
export async function callCloud(address: string, { headers, body, form }: CloudRequest): Promise<unknown> {
  if (!URL.canParse(address)) throw cloudFailure(`${address} is not a valid URL`);
  const url = new URL(address);
  // Plain HTTP is not proxied, because metadata services use it and answer only requests from the node itself.
  const dispatcher = createTrustedPool(url.protocol === "https:" ? proxyFor(url) : undefined);
  try {
    const response = await dispatcher.request({
      origin: url.origin,
      path: url.pathname + url.search,
      method: (form ?? body) ? "POST" : "GET",
      headers: {
        accept: "application/json",
        ...(form && { "content-type": "application/x-www-form-urlencoded" }),
        ...headers,
      },
      body: form ? new URLSearchParams(form).toString() : body,
      signal: AbortSignal.timeout(15_000),
    });
    const answer = tryParseJson((await readAtMost(response.body, 1024 * 1024)) ?? "");
    if (response.statusCode === 200) return answer;
    // Report only the error code. The message can name cloud accounts that a tenant must not see.
    const code = textAt(answer, "error") ?? textAt(answer, "Error", "Code") ?? textAt(answer, "__type") ?? "";
    throw cloudFailure(`${url.host} answered ${response.statusCode} ${code}`.trim());
  } catch (error) {
    throw error instanceof Failure
      ? error
      : cloudFailure(`cannot reach ${url.host}: ${describeNetworkError(error)}`);
  } finally {
    await dispatcher.destroy();
  }
}
