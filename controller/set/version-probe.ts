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
  /** The reason why the last probe failed. */
  problem?: string | undefined;
}

interface ProbeState extends Probe {
  cluster: ObjectKey & { uid?: string | undefined };
  probedAtMs: number;
  isRunning: boolean;
}

/**
 * Reads the Kubernetes version from the API servers of clusters that have no control plane object. Probes run in the
 * background, so an unreachable cluster delays no other.
 */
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

  /**
   * Returns the last result. It starts a new probe if that is older than `maxAgeMs`, or if no version is known after
   * `retryMs`.
   */
  of({ metadata: { namespace, name, uid } }: KubeObject, maxAgeMs: number, retryMs: number): Probe {
    const known = this.#probes.get(keyOf({ namespace, name }));
    const probe: ProbeState =
      known && known.cluster.uid === uid
        ? known
        : { cluster: { namespace, name, uid }, probedAtMs: 0, isRunning: false };
    this.#probes.set(keyOf(probe.cluster), probe);
    if (
      !probe.isRunning &&
      Date.now() - probe.probedAtMs >= (probe.observed ? maxAgeMs : Math.min(maxAgeMs, retryMs))
    )
      void this.#probe(probe);
    return probe;
  }

  /** Closes the connections to clusters that have not been probed since `sinceMs`. */
  forgetIdle(sinceMs: number): void {
    for (const [key, { cluster, probedAtMs, isRunning }] of this.#probes) {
      if (isRunning || probedAtMs >= sinceMs) continue;
      this.#probes.delete(key);
      this.#client.drop(cluster);
    }
  }

  async #probe(probe: ProbeState): Promise<void> {
    const { observed, problem } = probe;
    probe.isRunning = true;
    try {
      const version = await this.#client.getServerVersion(probe.cluster, this.#signal);
      probe.problem = version ? undefined : "its API server reports no version";
      if (version && version !== observed?.version) probe.observed = { version, sinceMs: Date.now() };
    } catch (error) {
      probe.problem = messageOf(error);
    }
    probe.isRunning = false;
    probe.probedAtMs = Date.now();
    if (probe.observed !== observed || probe.problem !== problem) this.#onChange(keyOf(probe.cluster));
  }
}
