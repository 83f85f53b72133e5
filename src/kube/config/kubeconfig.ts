import { CORE_SCHEMA, load, YAMLException } from "js-yaml";
import { Kubeconfig, type KubeconfigCluster, KubeconfigUser } from "../../../schemas/external/kubeconfig.ts";
import { describeIssues, Failure, listSome } from "../../base/failure.ts";
import { assertNotLinkLocal } from "../../net/link-local.ts";
import { proxyFor } from "../../net/proxy.ts";
import type { ClusterConfig, Credentials } from "./cluster-config.ts";

export interface Context {
  cluster: KubeconfigCluster;
  user: KubeconfigUser;
  namespace: string;
}

function invalidKubeconfig(origin: string, problem: string): Failure {
  return new Failure("InvalidKubeconfig", `the kubeconfig in ${origin} ${problem}`);
}

export function parseKubeconfig(text: string, origin: string): Kubeconfig {
  let document: unknown;
  try {
    document = load(text, { schema: CORE_SCHEMA, json: true }) ?? {};
  } catch (error) {
    // Report only the line number. The parser's own message quotes the file, including credentials.
    const line =
      error instanceof YAMLException ? (error.mark as { line: number } | undefined)?.line : undefined;
    throw invalidKubeconfig(
      origin,
      `is not valid YAML${line === undefined ? "" : ` at line ${line + 1}`}; fix it or create it again`,
    );
  }
  const parsed = Kubeconfig.safeParse(document);
  if (!parsed.success)
    throw invalidKubeconfig(
      origin,
      `is malformed (${describeIssues(parsed.error)}); fix it or create it again`,
    );
  return parsed.data;
}

/** Selects a context with its cluster and user. As in kubectl, the first file that defines a name takes precedence. */
export function selectContext(configs: Kubeconfig[], wanted: string | undefined, origin: string): Context {
  const contexts = configs.flatMap((config) => config.contexts ?? []);
  const name =
    wanted ??
    configs.map((config) => config["current-context"]).find(Boolean) ??
    (contexts.length === 1 ? contexts[0]?.name : undefined);
  const context = contexts.find((entry) => entry.name === name)?.context;
  if (!context) {
    const known = listSome(contexts.map((entry) => entry.name)) || "none";
    throw invalidKubeconfig(
      origin,
      `has no ${name ? `context "${name}"` : "current-context"}; its contexts are: ${known}`,
    );
  }
  const cluster = configs
    .flatMap((config) => config.clusters ?? [])
    .find((entry) => entry.name === context.cluster);
  const user = configs.flatMap((config) => config.users ?? []).find((entry) => entry.name === context.user);
  if (!cluster)
    throw invalidKubeconfig(origin, `lacks the cluster "${context.cluster ?? ""}" that its context names`);
  if (context.user && !user)
    throw invalidKubeconfig(origin, `lacks the user "${context.user}" that its context names`);
  return {
    cluster: cluster.cluster,
    user: user?.user ?? KubeconfigUser.parse({}),
    namespace: context.namespace ?? "default",
  };
}

/** Uses only the data inside the kubeconfig. Reads no file and runs no command. */
export function toClusterConfig({ cluster, user, namespace }: Context, origin: string): ClusterConfig {
  const server = toUrl(cluster.server, "server", origin);
  const credentials = inlineCredentials(user);
  return {
    server,
    ca: fromBase64(cluster["certificate-authority-data"]),
    serverName: cluster["tls-server-name"],
    skipVerify: cluster["insecure-skip-tls-verify"] ?? false,
    proxy: cluster["proxy-url"] ? toUrl(cluster["proxy-url"], "proxy-url", origin) : proxyFor(server),
    namespace,
    credentials: () => Promise.resolve(credentials),
  };
}

const COMMAND_FIELDS = ["exec", "auth-provider"] as const;
const FILE_FIELDS = ["tokenFile", "token-file", "client-certificate", "client-key"] as const;

/**
 * Parses a kubeconfig that a tenant wrote. Rejects fields that would run the controller's programs or read its files.
 */
export function parseUntrustedKubeconfig(
  text: string,
  origin: string,
  { allowLinkLocal = false } = {},
): ClusterConfig {
  const context = selectContext([parseKubeconfig(text, origin)], undefined, origin);
  const command = COMMAND_FIELDS.find((field) => context.user[field]);
  const file = context.cluster["certificate-authority"]
    ? "certificate-authority"
    : FILE_FIELDS.find((field) => context.user[field]);
  if (command)
    throw invalidKubeconfig(
      origin,
      `uses "${command}", but may not run a command; use a token or a client certificate`,
    );
  if (file)
    throw invalidKubeconfig(
      origin,
      `uses "${file}", but may not name a file; inline it with kubectl config view --flatten`,
    );
  const config = toClusterConfig(context, origin);
  if (allowLinkLocal) return config;
  for (const url of [config.server, config.proxy]) if (url) assertNotLinkLocal(url.hostname);
  return { ...config, rejectLinkLocal: true };
}

export function inlineCredentials(user: KubeconfigUser): Credentials {
  const headers: Credentials["headers"] = {};
  if (user.username)
    headers.authorization = `Basic ${Buffer.from(`${user.username}:${user.password ?? ""}`).toString("base64")}`;
  if (user.token) headers.authorization = `Bearer ${user.token.trim()}`;
  if (user.as) headers["impersonate-user"] = user.as;
  if (user["as-uid"]) headers["impersonate-uid"] = user["as-uid"];
  if (user["as-groups"]?.length) headers["impersonate-group"] = user["as-groups"];
  for (const [name, values] of Object.entries(user["as-user-extra"] ?? {})) {
    headers[`impersonate-extra-${encodeURIComponent(name)}`] = values;
  }
  return {
    headers,
    cert: fromBase64(user["client-certificate-data"]),
    key: fromBase64(user["client-key-data"]),
  };
}

function fromBase64(text: string | undefined): Buffer | undefined {
  return text === undefined ? undefined : Buffer.from(text, "base64");
}

function toUrl(text: string | undefined, field: string, origin: string): URL {
  const address = text?.includes("://") ? text : `https://${text ?? ""}`;
  if (URL.canParse(address) && /^https?:/i.test(address)) return new URL(address);
  throw invalidKubeconfig(origin, `needs an http or https address in "${field}"`);
}
