export interface Credentials {
  /** Authorization, and any impersonation that the kubeconfig asks for. */
  headers: Record<string, string | string[]>;
  cert?: string | Buffer | undefined;
  key?: string | Buffer | undefined;
}

/** Where an API server is, and how to prove who we are to it. */
export interface ClusterConfig {
  server: URL;
  ca?: Buffer | undefined;
  serverName?: string | undefined;
  skipVerify?: boolean | undefined;
  proxy?: URL | undefined;
  /** Set for an address that a tenant chose. */
  refusesLinkLocal?: boolean | undefined;
  /** The namespace for commands that name none. */
  namespace: string;
  /** Called for every request, so that credentials can rotate. */
  credentials: () => Promise<Credentials>;
  /** Called on a 401, so that the next `credentials` does not come from a cache. */
  forgetCredentials?: () => void;
}
