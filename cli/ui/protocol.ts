export type State = "failed" | "waiting" | "paused" | "ready";

export interface Rollout {
  matched: number;
  updated: number;
  ready: number;
  failed: number;
  /**
   * A few clusters that have a problem or are still progressing. They may have no deployment that shows the
   * reason.
   */
  sample: { name: string; reason: string; message: string }[];
}

/** One resource, in the form that the page needs. */
export interface Entry {
  key: string;
  kind: string;
  namespace: string;
  name: string;
  state: State;
  reason: string;
  message: string;
  advice?: string | undefined;
  /** The keys of its Bundles and of its set. */
  upstream: string[];
  url?: string | undefined;
  revision?: string | undefined;
  cluster?: string | undefined;
  instance?: string | undefined;
  version?: string | undefined;
  rollout?: Rollout | undefined;
}

export interface Scope {
  server: string;
  /** Undefined when all namespaces are shown. */
  namespace: string | undefined;
}

/** One server-sent event. The first event of a stream contains every entry. */
export interface Update extends Scope {
  trouble: string | undefined;
  changed: Entry[];
  removed: string[];
}
