export interface Credentials {
  /** The Authorization header, and any impersonation headers from the kubeconfig. */
  headers: Record<string, string | string[]>;
  cert?: string | Buffer | undefined;
  key?: string | Buffer | undefined;
}

/** The address of an API server and the credentials for it. */
export interface ClusterConfig {
  server: URL;
  ca?: Buffer | undefined;
  serverName?: string | undefined;
  skipVerify?: boolean | undefined;
  proxy?: URL | undefined;
  /** Rejects link-local addresses. Set when a tenant chose the address. */
  rejectLinkLocal?: boolean | undefined;
  /** The default namespace for commands. */
  namespace: string;
  /** Called for every request, so that credentials can rotate. */
  credentials: () => Promise<Credentials>;
  /** Called after a 401, so that the next call of `credentials` bypasses the cache. */
  forgetCredentials?: () => void;
}
