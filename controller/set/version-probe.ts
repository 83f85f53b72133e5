import type { KubeObject } from "../../schemas/external/object.ts";
import { messageOf } from "../../src/base/failure.ts";
import type { ObservedVersion } from "../../src/fleet/server-version.ts";
import type { ObjectKey } from "../../src/kube/client.ts";
import { keyOf } from "../runtime/cache.ts";

export interface VersionClient {
  getServerVersion(cluster: ObjectKey, signal: AbortSignal): Promise<string | undefined>;
  drop(cluster: ObjectKey): void;
}

export interface Probe {
  observed?: ObservedVersion | undefined;
  /** Why the last question got no answer. */
  problem?: string | undefined;
}

interface ProbeState extends Probe {
  cluster: ObjectKey & { uid?: string | undefined };
  askedAtMs: number;
  isUnderWay: boolean;
}

/** Asks the API servers of clusters that have no control plane object. Nobody waits for an answer, so a dead one delays no other. */
export class VersionProbes {
  readonly #client: VersionClient;
  readonly #signal: AbortSignal;
  readonly #onChange: (clusterKey: string) => void;
  readonly #probes = new Map<string, ProbeState>();

  constructor(client: VersionClient, signal: AbortSignal, onChange: (clusterKey: string) => void) {
    this.#client = client;
    this.#signal = signal;
    this.#onChange = onChange;
  }

  /** What is known now. If that is older than `maxAgeMs`, or nothing is known after `retryMs`, the cluster is asked again. */
  of({ metadata: { namespace, name, uid } }: KubeObject, maxAgeMs: number, retryMs: number): Probe {
    const known = this.#probes.get(keyOf({ namespace, name }));
    const probe: ProbeState =
      known && known.cluster.uid === uid
        ? known
        : { cluster: { namespace, name, uid }, askedAtMs: 0, isUnderWay: false };
    this.#probes.set(keyOf(probe.cluster), probe);
    if (
      !probe.isUnderWay &&
      Date.now() - probe.askedAtMs >= (probe.observed ? maxAgeMs : Math.min(maxAgeMs, retryMs))
    )
      void this.#ask(probe);
    return probe;
  }

  /** Lets go of the connections to clusters that no set has asked about since then. */
  forgetIdle(sinceMs: number): void {
    for (const [key, { cluster, askedAtMs, isUnderWay }] of this.#probes) {
      if (!isUnderWay && askedAtMs < sinceMs && this.#probes.delete(key)) this.#client.drop(cluster);
    }
  }

  async #ask(probe: ProbeState): Promise<void> {
    const { observed, problem } = probe;
    probe.isUnderWay = true;
    try {
      const version = await this.#client.getServerVersion(probe.cluster, this.#signal);
      probe.problem = version ? undefined : "its API server reports no version";
      if (version && version !== observed?.version) probe.observed = { version, sinceMs: Date.now() };
    } catch (error) {
      probe.problem = messageOf(error);
    }
    probe.isUnderWay = false;
    probe.askedAtMs = Date.now();
    if (probe.observed !== observed || probe.problem !== problem) this.#onChange(keyOf(probe.cluster));
  }
}
