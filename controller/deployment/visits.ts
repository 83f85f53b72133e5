import type { BundleDeployment } from "../../schemas/bundle-deployment.ts";
import type { KubeObject } from "../../schemas/object.ts";
import type { Watched } from "../../src/apply/drift.ts";
import { Inventory } from "../../src/apply/inventory.ts";
import type { Change, Session } from "../../src/apply/session.ts";
import { listSome } from "../../src/failure.ts";
import { keyOf } from "../runtime/cache.ts";
import type { Pass } from "../runtime/reconciler.ts";
import { eventsFor } from "./changes.ts";
import { Fights } from "./fights.ts";
import { ownerFor } from "./locate.ts";
import type { Targets } from "./targets.ts";

export interface Visit extends Session {
  /** Asks for a pass whenever one of these drifts. Call it before applying them. */
  watch(objects: Watched[]): void;
}

/** What surrounds each pass over a target: its connection and inventory before, and its events and watches after. */
export class Visits {
  readonly #targets: Targets;
  readonly #requeue: (key: string, delayMs: number) => void;
  readonly #fights = new Map<string, Fights>();

  constructor(targets: Targets, requeue: (key: string, delayMs: number) => void) {
    this.#targets = targets;
    this.#requeue = requeue;
  }

  async run<T>(
    deployment: BundleDeployment,
    pass: Pass<BundleDeployment>,
    work: (visit: Visit) => Promise<T>,
  ): Promise<T> {
    const { api, discovery, drift } = await this.#targets.connect(deployment, pass);
    const [key, owner] = [keyOf(deployment.metadata), ownerFor(deployment)];
    const [live, changes] = [new Map<string, KubeObject>(), [] as Change[]];
    // Our own writes are no drift, and those of an uninstall least of all.
    drift.expect(key, live);
    const inventory = await Inventory.load(api, owner);
    const fights = this.#fights.get(key) ?? new Fights();
    this.#fights.set(key, fights);
    const onDrift = (id: Watched["id"]): void => this.#requeue(key, fights.pauseMs(id, Date.now()));
    const watch = (objects: Watched[]): void =>
      drift.observe(key, owner, deployment.spec.driftDetection === "Interval" ? [] : objects, onDrift);
    try {
      return await work({
        api,
        discovery,
        owner,
        inventory,
        live,
        watch,
        onChange: (change) => changes.push(change),
      });
    } finally {
      for (const event of eventsFor(changes)) pass.event(event);
      const messages = fights.note(changes, Date.now());
      if (messages.length > 0)
        pass.event({ type: "Warning", reason: "DriftFight", message: listSome(messages, 3, "\n") });
      drift.expect(key, live);
    }
  }

  forget(key: string): void {
    this.#targets.release(key);
    this.#fights.delete(key);
  }
}
