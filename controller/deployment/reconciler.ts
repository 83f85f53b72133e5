import { ANNOTATIONS } from "../../schemas/annotations.ts";
import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/bundle-deployment.ts";
import { BUNDLE, type Bundle } from "../../schemas/bundle.ts";
import type { KubeObject } from "../../schemas/object.ts";
import { findCondition } from "../../schemas/resource.ts";
import { Inventory } from "../../src/apply/inventory.ts";
import { type Owner, ownerOf } from "../../src/apply/owner.ts";
import type { Change, Session } from "../../src/apply/session.ts";
import { sync, type SyncOptions, uninstall } from "../../src/apply/sync.ts";
import { Failure, listSome, plural } from "../../src/failure.ts";
import { type Cache, keyOf } from "../runtime/cache.ts";
import type { Pass, Progress, Reconciler } from "../runtime/reconciler.ts";
import { eventsFor } from "./changes.ts";
import { Fights } from "./fights.ts";
import { concealSecrets, type InputStores, readInputs } from "./inputs.ts";
import type { Renderings } from "./renderings.ts";
import { serviceAccountOf, type Target, type Targets } from "./targets.ts";

const HEALTH_RECHECK_MS = 5000;
const WAY_OUT = "to delete the deployment and leave its objects, set spec.deletionPolicy to Orphan";

export interface DeploymentSurroundings {
  bundles: Cache<Bundle>;
  deployments: Cache<BundleDeployment>;
  renderings: Renderings;
  targets: Targets;
  stores: InputStores;
  /** Asks for another pass, no later than after this time. */
  requeue: (key: string, delayMs: number) => void;
}

export class DeploymentReconciler implements Reconciler<BundleDeployment> {
  readonly definition = BUNDLE_DEPLOYMENT;
  readonly #around: DeploymentSurroundings;
  readonly #fights = new Map<string, Fights>();

  constructor(surroundings: DeploymentSurroundings) {
    this.#around = surroundings;
  }

  groupOf({ metadata, spec }: BundleDeployment): string {
    return `${metadata.namespace}/${JSON.stringify(spec.target)}`;
  }

  async reconcile(deployment: BundleDeployment, pass: Pass<BundleDeployment>): Promise<Progress> {
    const bundleKey = keyOf({
      namespace: deployment.metadata.namespace,
      name: deployment.spec.bundleRef.name,
    });
    pass.dependOn(BUNDLE.kind, deployment.spec.bundleRef.name);
    const bundle = this.#around.bundles.get(bundleKey);
    const artifact = bundle?.status?.artifact;
    if (!bundle || !artifact)
      return { kind: "waiting", reason: "BundleNotReady", message: whyNoArtifact(bundleKey, bundle) };

    const { revision } = artifact;
    pass.setStatus({ attemptedRevision: revision });
    const inputs = await readInputs(deployment, this.#around.stores, pass);
    const { objects: rendered, warnings } = await this.#around.renderings.of(bundle, artifact, inputs.render);
    concealSecrets(rendered, pass);
    const objects = [...rendered, ...inputs.copies];
    const awaited = await this.#inTarget(deployment, pass, async (session) => {
      const rival = this.#rivalOf(deployment, session, pass);
      if (rival) {
        const message = `the deployment ${rival} already uses the instance ${session.owner.name} in this cluster; give this one another spec.instance`;
        throw new Failure("InstanceConflict", message, { permanent: true });
      }
      await pass.holdDeletion();
      session.inventory.holder = deployment.metadata.name;
      return this.#syncAndWatch(deployment, session, objects, () =>
        pass.setStatus({ appliedRevision: revision }),
      );
    });
    if (awaited.length > 0) return waitingFor(awaited);
    const notes = warnings.length > 0 ? `; warning: ${listSome(warnings, 3, "; ")}` : "";
    return {
      kind: "ready",
      message: `applied revision ${revision} (${plural(objects.length, "object")})${notes}`,
    };
  }

  async finalize(deployment: BundleDeployment, pass: Pass<BundleDeployment>): Promise<Progress> {
    const { metadata, spec } = deployment;
    const isMoving = ANNOTATIONS.deleteForMove.key in (metadata.annotations ?? {});
    if (isMoving || (spec.deletionPolicy === "Orphan" && spec.suspend))
      return { kind: "ready", message: "left the cluster untouched" };
    if (spec.deletionPolicy === "Orphan") return this.#orphan(deployment, pass);
    if (spec.suspend) {
      return {
        kind: "waiting",
        reason: "Suspended",
        message: `it is suspended: resume it to uninstall, or, ${WAY_OUT}`,
      };
    }
    try {
      return await this.#inTarget(deployment, pass, async (session): Promise<Progress> => {
        if (session.inventory.holder !== metadata.name)
          return {
            kind: "ready",
            message: "the cluster has no inventory of this deployment, so nothing was removed",
          };
        const awaited = await uninstall(session);
        return awaited.length > 0 ? waitingFor(awaited) : { kind: "ready", message: "uninstalled" };
      });
    } catch (error) {
      throw error instanceof Failure
        ? new Failure(error.reason, `cannot uninstall: ${error.message}; ${WAY_OUT}`, error)
        : error;
    }
  }

  /** Marks that stayed would stand in a successor's way. But this is also the way out from a dead cluster, so it is tried once. */
  async #orphan(deployment: BundleDeployment, pass: Pass<BundleDeployment>): Promise<Progress> {
    try {
      await this.#inTarget(deployment, pass, async (session) => {
        if (session.inventory.holder === deployment.metadata.name)
          await uninstall(session, { keepObjects: true });
      });
      return { kind: "ready", message: "left the objects in the cluster" };
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      return {
        kind: "ready",
        message: `left the objects in the cluster, with this deployment's marks on them: ${error.message}`,
      };
    }
  }

  forget(key: string): void {
    this.#around.targets.release(key);
    this.#fights.delete(key);
  }

  async #syncAndWatch(
    { metadata, spec }: BundleDeployment,
    session: Session & Target,
    objects: KubeObject[],
    onApplied: () => void,
  ): Promise<string[]> {
    const [key, { drift, owner, inventory }] = [keyOf(metadata), session];
    const onDrift = (): void => this.#around.requeue(key, this.#fights.get(key)?.pauseMs(Date.now()) ?? 0);
    const onPlaced: SyncOptions["onPlaced"] = (wanted) =>
      drift.observe(key, owner, spec.driftDetection === "Watch" ? wanted : [], onDrift);
    const awaited = await sync(session, objects, { ...spec, onPlaced, onApplied });
    // After a failure the retry does the repairing, and a watch would only defeat its backoff.
    drift.expect(key, (id) => inventory.get(id)?.fingerprint);
    return awaited;
  }

  async #inTarget<T>(
    deployment: BundleDeployment,
    pass: Pass<BundleDeployment>,
    work: (session: Session & Target) => Promise<T>,
  ): Promise<T> {
    const target = await this.#around.targets.connect(deployment, pass);
    const [key, owner] = [keyOf(deployment.metadata), ownerFor(deployment)];
    // Our own writes are no drift, and those of an uninstall least of all.
    target.drift.expect(key, () => undefined);
    const inventory = await Inventory.load(target.api, owner);
    const changes: Change[] = [];
    try {
      return await work({ ...target, owner, inventory, onChange: (change) => changes.push(change) });
    } finally {
      for (const event of eventsFor(changes)) pass.event(event);
      const fights = this.#fights.get(key) ?? new Fights();
      this.#fights.set(key, fights);
      const messages = fights.note(changes, Date.now());
      if (messages.length > 0)
        pass.event({ type: "Warning", reason: "DriftFight", message: listSome(messages, 3, "\n") });
    }
  }

  /** The other deployment that holds this instance. One that is gone, or has another instance now, does not count. */
  #rivalOf(
    { metadata }: BundleDeployment,
    { inventory, owner }: Session,
    pass: Pass<BundleDeployment>,
  ): string | undefined {
    if (!inventory.holder || inventory.holder === metadata.name) return undefined;
    pass.dependOn(BUNDLE_DEPLOYMENT.kind, inventory.holder);
    const holder = this.#around.deployments.get(
      keyOf({ namespace: metadata.namespace, name: inventory.holder }),
    );
    return holder && ownerFor(holder).name === owner.name ? holder.metadata.name : undefined;
  }
}

function ownerFor(deployment: BundleDeployment): Owner {
  const { metadata, spec } = deployment;
  return ownerOf(
    metadata.namespace,
    spec.instance ?? metadata.name,
    spec.inventoryNamespace ?? (serviceAccountOf(deployment) && metadata.namespace),
  );
}

function whyNoArtifact(key: string, bundle: Bundle | undefined): string {
  if (!bundle) return `the Bundle ${key} does not exist; create it, or mend spec.bundleRef`;
  const ready = findCondition(bundle.status, "Ready");
  return `the Bundle ${key} has no artifact yet${ready ? `: ${ready.message}` : ""}`;
}

function waitingFor(awaited: string[]): Progress {
  return {
    kind: "waiting",
    reason: "Progressing",
    message: `waiting for ${listSome(awaited)}`,
    recheckMs: HEALTH_RECHECK_MS,
  };
}
