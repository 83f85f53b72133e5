// This folder turns a kubeconfig into a `ClusterConfig`. This file loads the caller's own kubeconfig. `kubeconfig.ts`
// and `secret.ts` handle a tenant's, which is not trusted.
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import type { Kubeconfig, KubeconfigUser } from "../../../schemas/external/kubeconfig.ts";
import { readFileIfPresent, readWholeFile } from "../../base/disk.ts";
import { codeOf, Failure, messageOf } from "../../base/failure.ts";
import type { ClusterConfig, Credentials } from "./cluster-config.ts";
import {
  type Context,
  inlineCredentials,
  parseKubeconfig,
  selectContext,
  toClusterConfig,
} from "./kubeconfig.ts";

export interface KubeconfigChoice {
  kubeconfig?: string | undefined;
  context?: string | undefined;
}

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";
const CREDENTIALS_TTL_MS = 60_000;

/** Finds the cluster of the user or pod that runs this process, as kubectl does. This kubeconfig is trusted. */
export async function loadKubeconfig(choice: KubeconfigChoice): Promise<ClusterConfig> {
  const listed = process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  const defaultPaths = listed.length > 0 ? listed : [join(homedir(), ".kube", "config")];
  const paths = choice.kubeconfig ? [choice.kubeconfig] : defaultPaths;
  const configs: Kubeconfig[] = [];
  for (const path of paths) {
    const bytes = await (choice.kubeconfig ? readWholeFile : readFileIfPresent)(path);
    if (bytes) configs.push(withAbsolutePaths(parseKubeconfig(bytes.toString(), path), dirname(path)));
  }
  const origin = paths.join(", ");
  const context =
    configs.length > 0 ? selectContext(configs, choice.context, origin) : await inClusterContext(origin);

  const clusterConfig = toClusterConfig(context, origin);
  const caFile = context.cluster["certificate-authority"];
  let cached: { credentials: Promise<Credentials>; untilMs: number } | undefined;
  return {
    ...clusterConfig,
    ca: clusterConfig.ca ?? (caFile ? await readWholeFile(caFile) : undefined),
    credentials: () => {
      if (!cached || cached.untilMs < Date.now()) {
        cached = { credentials: loadCredentials(context.user), untilMs: Date.now() + CREDENTIALS_TTL_MS };
        cached.credentials.catch(() => (cached = undefined));
      }
      return cached.credentials;
    },
    forgetCredentials: () => (cached = undefined),
  };
}

function withAbsolutePaths(config: Kubeconfig, folder: string): Kubeconfig {
  const absolute = (path: string | undefined): string | undefined => path && resolve(folder, path);
  for (const { cluster } of config.clusters ?? []) {
    cluster["certificate-authority"] = absolute(cluster["certificate-authority"]);
  }
  for (const { user } of config.users ?? []) {
    if (!user) continue;
    for (const field of ["tokenFile", "token-file", "client-certificate", "client-key"] as const) {
      user[field] = absolute(user[field]);
    }
    if (user.exec?.command.includes("/")) user.exec.command = resolve(folder, user.exec.command);
  }
  return config;
}

async function inClusterContext(searched: string): Promise<Context> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = "443" } = process.env;
  if (!host) {
    throw new Failure(
      "InvalidKubeconfig",
      `there is no kubeconfig at ${searched}; pass --kubeconfig or set KUBECONFIG`,
    );
  }
  const server = `https://${host.includes(":") ? `[${host}]` : host}:${port}`;
  const namespace = (await readWholeFile(`${SERVICE_ACCOUNT}/namespace`)).toString().trim();
  const config = {
    clusters: [{ name: "pod", cluster: { server, "certificate-authority": `${SERVICE_ACCOUNT}/ca.crt` } }],
    users: [{ name: "pod", user: { tokenFile: `${SERVICE_ACCOUNT}/token` } }],
    contexts: [{ name: "pod", context: { cluster: "pod", user: "pod", namespace } }],
  };
  return selectContext([parseKubeconfig(JSON.stringify(config), "the pod")], undefined, "the pod");
}

async function loadCredentials(user: KubeconfigUser): Promise<Credentials> {
  const { headers, cert, key } = inlineCredentials(user);
  const read = async (path: string | undefined): Promise<Buffer | undefined> =>
    path ? readWholeFile(path) : undefined;
  const token = await read(user.tokenFile ?? user["token-file"]);
  if (token) headers.authorization = `Bearer ${token.toString().trim()}`;
  const plugin =
    (user.exec ?? user["auth-provider"]) && !headers.authorization ? await runPlugin(user) : undefined;
  return {
    headers: { ...headers, ...plugin?.headers },
    cert: cert ?? (await read(user["client-certificate"])) ?? plugin?.cert,
    key: key ?? (await read(user["client-key"])) ?? plugin?.key,
  };
}

/**
 * Imports client-node only for exec plugins and OIDC, because it takes almost a second and 100 MiB to load.
 * The controller's image does not contain the package.
 */
async function runPlugin(user: KubeconfigUser): Promise<Credentials> {
  const plugin = user.exec?.command ?? user["auth-provider"]?.name ?? "";
  const { KubeConfig } = await import("@kubernetes/client-node").catch((error: unknown) => {
    if (codeOf(error) !== "ERR_MODULE_NOT_FOUND") throw error;
    throw new Failure(
      "InvalidKubeconfig",
      `the kubeconfig's credential plugin "${plugin}" needs the package @kubernetes/client-node, which is not installed (the controller's image does not include it); use a token, a tokenFile or a client certificate, or install kubebundle with npm`,
      { cause: error, permanent: true },
    );
  });
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    { name: "cluster", server: "https://unused.invalid", skipTLSVerify: false },
    { name: "user", exec: user.exec ?? undefined, authProvider: user["auth-provider"] ?? undefined },
  );
  const options: { headers?: { Authorization?: string }; cert?: string | Buffer; key?: string | Buffer } = {};
  try {
    await config.applyToHTTPSOptions(options);
  } catch (error) {
    throw new Failure(
      "InvalidKubeconfig",
      `the kubeconfig's credential plugin "${plugin}" failed: ${messageOf(error).trim()}`,
    );
  }
  const authorization = options.headers?.Authorization;
  return { headers: authorization ? { authorization } : {}, cert: options.cert, key: options.key };
}
