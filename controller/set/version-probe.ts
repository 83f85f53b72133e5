import type { KubeObject } from "../../schemas/external/object.ts";
import { messageOf } from "../../src/base/failure.ts";
import type { Heard } from "../../src/fleet/server-version.ts";
import type { Named } from "../../src/kube/client.ts";
import { keyOf } from "../runtime/cache.ts";

export interface VersionAsker {
  askVersion(cluster: Named, signal: AbortSignal): Promise<string | undefined>;
  drop(cluster: Named): void;
}

export interface Probe {
  heard?: Heard | undefined;
  /** Why the last question got no answer. */
  problem?: string | undefined;
}

interface Asking extends Probe {
  cluster: Named & { uid?: string | undefined };
  askedAtMs: number;
  isUnderWay: boolean;
}

/** Asks the API servers of clusters that have no control plane object. Nobody waits for an answer, so a dead one delays no other. */
export class VersionProbes {
  readonly #asker: VersionAsker;
  readonly #signal: AbortSignal;
  readonly #onNews: (clusterKey: string) => void;
  readonly #probes = new Map<string, Asking>();

  constructor(asker: VersionAsker, signal: AbortSignal, onNews: (clusterKey: string) => void) {
    this.#asker = asker;
    this.#signal = signal;
    this.#onNews = onNews;
  }

  /** What is known now. If that is older than `maxAgeMs`, or nothing is known after `retryMs`, the cluster is asked again. */
  of({ metadata: { namespace, name, uid } }: KubeObject, maxAgeMs: number, retryMs: number): Probe {
    const known = this.#probes.get(keyOf({ namespace, name }));
    const probe: Asking =
      known && known.cluster.uid === uid
        ? known
        : { cluster: { namespace, name, uid }, askedAtMs: 0, isUnderWay: false };
    this.#probes.set(keyOf(probe.cluster), probe);
    if (
      !probe.isUnderWay &&
      Date.now() - probe.askedAtMs >= (probe.heard ? maxAgeMs : Math.min(maxAgeMs, retryMs))
    )
      void this.#ask(probe);
    return probe;
  }

  /** Lets go of the connections to clusters that no set has asked about since then. */
  forgetIdle(sinceMs: number): void {
    for (const [key, { cluster, askedAtMs, isUnderWay }] of this.#probes) {
      if (!isUnderWay && askedAtMs < sinceMs && this.#probes.delete(key)) this.#asker.drop(cluster);
    }
  }

  async #ask(probe: Asking): Promise<void> {
    const { heard, problem } = probe;
    probe.isUnderWay = true;
    try {
      const version = await this.#asker.askVersion(probe.cluster, this.#signal);
      probe.problem = version ? undefined : "its API server reports no version";
      if (version && version !== heard?.version) probe.heard = { version, sinceMs: Date.now() };
    } catch (error) {
      probe.problem = messageOf(error);
    }
    probe.isUnderWay = false;
    probe.askedAtMs = Date.now();
    if (probe.heard !== heard || probe.problem !== problem) this.#onNews(keyOf(probe.cluster));
  }
}
