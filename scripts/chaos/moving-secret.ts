import { BUNDLE_SET } from "../../schemas/api/bundle-set.ts";
import { BUNDLE } from "../../schemas/api/bundle.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import type { JsonObject } from "../../schemas/json.ts";
import { textAt } from "../../src/base/json.ts";
import { SECRET } from "../../src/kube/resource-types.ts";
import type { Cluster } from "../../test/bed/cluster.ts";
import { putResource } from "../../test/bed/resources.ts";
import { until } from "../../test/bed/until.ts";

export const MOVING_SETS = ["left", "right"] as const;
type Side = (typeof MOVING_SETS)[number];

const METADATA = { namespace: "default", name: "moving" };
const MOVING: KubeObject = { apiVersion: "v1", kind: "Secret", metadata: METADATA };
const FILLED_IN = btoa("by an operator");

/** Pushes objects to the repository with this name, and returns the digest. */
type Push = (name: string, objects: KubeObject[]) => Promise<string>;

/** A Secret that an operator fills in, and that moves back and forth between two add-ons. */
export class MovingSecret {
  moves = 0;
  readonly #management: Cluster;
  readonly #push: Push;

  constructor(management: Cluster, push: Push) {
    this.#management = management;
    this.#push = push;
  }

  get owner(): Side {
    return this.moves % 2 === 0 ? "left" : "right";
  }

  async create(bundleSpecFor: (name: string) => JsonObject, labels: Record<string, string>): Promise<void> {
    for (const side of MOVING_SETS) {
      await this.#publish(side);
      await putResource(this.#management, BUNDLE, side, bundleSpecFor(side));
      await putResource(this.#management, BUNDLE_SET, side, {
        clusterSelector: { matchLabels: labels },
        bundles: [{ name: side }],
        template: { spec: { interval: "10s" } },
      });
    }
  }

  /**
   * Moves the Secret in the documented order: the old bundle drops it once the new Bundle has it. This does
   * not wait for the clusters.
   */
  async move(): Promise<void> {
    const from = this.owner;
    this.moves++;
    const digest = await this.#publish(this.owner);
    await until(`the Bundle ${this.owner} to have the Secret`, async () => {
      const bundle = await this.#management.api.get(BUNDLE, { namespace: "default", name: this.owner });
      return textAt(bundle, "status", "artifact", "revision")?.endsWith(digest);
    });
    await this.#publish(from);
  }

  async fillIn({ api }: Cluster): Promise<void> {
    await api.patch(SECRET, METADATA, { data: { key: FILLED_IN } }, { fieldManager: "operator" });
  }

  async isIntact({ api }: Cluster): Promise<boolean> {
    return textAt(await api.get(SECRET, METADATA), "data", "key") === FILLED_IN;
  }

  #publish(side: Side): Promise<string> {
    const anchor = {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { ...METADATA, name: side },
      data: { move: `${this.moves}` },
    };
    return this.#push(side, side === this.owner ? [anchor, MOVING] : [anchor]);
  }
}
