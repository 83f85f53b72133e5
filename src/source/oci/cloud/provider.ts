import { Agent, ProxyAgent } from "undici";
import { readWholeFile } from "../../../base/disk.ts";
import { Failure } from "../../../base/failure.ts";
import { textAt, tryParseJson } from "../../../base/json.ts";
import { readAtMost } from "../../../base/limits.ts";
import { describeNetworkError } from "../../../net/errors.ts";
import { proxyAuthorization, proxyFor } from "../../../net/proxy.ts";

export type Environment = Record<string, string | undefined>;

export interface CloudLogin {
  username: string;
  password: string;
  lifetimeMs: number;
}

/** Turns the workload identity of the controller's pod into a registry login. */
export interface CloudProvider {
  /** The only hosts, besides loopback, that are shown the identity. */
  hosts: RegExp;
  /** `registry` is the origin at which the registry is spoken to. */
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

/** Read each time, as the kubelet rotates it. */
export async function readTokenFile(env: Environment, variable: string): Promise<string> {
  return (await readWholeFile(required(env[variable], `the variable ${variable}`))).toString().trim();
}

export interface CloudRequest {
  headers?: Record<string, string>;
  body?: string;
  form?: Record<string, string>;
}

/** These addresses come from the pod's environment, not from a Bundle, so they may be link-local. Nothing redirects. */
export async function callCloud(address: string, { headers, body, form }: CloudRequest): Promise<unknown> {
  if (!URL.canParse(address)) throw cloudFailure(`${address} is not an address`);
  const url = new URL(address);
  // Metadata services speak plain HTTP, and answer only the node itself.
  const proxy = url.protocol === "https:" ? proxyFor(url) : undefined;
  const dispatcher = proxy
    ? new ProxyAgent({ uri: proxy.origin, token: proxyAuthorization(proxy) })
    : new Agent();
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
    // Only the code: the words can name accounts that a tenant has no business knowing.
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
