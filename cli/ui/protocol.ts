export type State = "failed" | "waiting" | "paused" | "ready";

export interface Rollout {
  matched: number;
  updated: number;
  ready: number;
  failed: number;
  /** A few clusters that are not in order, which may have no deployment to say why. */
  sample: { name: string; reason: string; message: string }[];
}

/** One resource, as the page needs it. */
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
  /** Absent for all. */
  namespace: string | undefined;
}

/** One server-sent event. The first of a stream holds every entry. */
export interface Update extends Scope {
  trouble: string | undefined;
  changed: Entry[];
  removed: string[];
}
