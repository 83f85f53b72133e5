import { ANNOTATIONS } from "../../schemas/api/annotations.ts";
import type { KubeObject, ResourceType } from "../../schemas/external/object.ts";
import { isJsonObject, type JsonObject } from "../../schemas/json.ts";
import { healthOf } from "../../src/apply/health/rules.ts";
import { Inventory } from "../../src/apply/inventory.ts";
import type { Owner } from "../../src/apply/ownership/owner.ts";
import { shortHash } from "../../src/base/digest.ts";
import { Failure } from "../../src/base/failure.ts";
import { numberAt, objectsAt, valueAt } from "../../src/base/json.ts";
import { nodeNameOf } from "../../src/clusterapi/machine.ts";
import type { KubeApi } from "../../src/kube/client.ts";

const JOB: ResourceType = { apiVersion: "batch/v1", kind: "Job", plural: "jobs", namespaced: true };
const KEPT_SECONDS = 3600;
/** The initial TTL. It cleans up a Job whose end we never see, as when a user removes the hook's annotation. */
const INITIAL_TTL_SECONDS = 7 * 24 * 3600;

/**
 * The Job of one hook for one Machine. Its name is derived from both, so it is created only once, even if the
 * controller restarts.
 */
export class HookJob {
  readonly name: string;
  readonly #api: KubeApi;
  readonly #object: KubeObject;
  readonly #ttl: number;

  private constructor(api: KubeApi, template: KubeObject, machine: KubeObject) {
    const { namespace, name } = template.metadata;
    const own = `${name.slice(0, 50).replace(/[.-]+$/, "")}-${shortHash(`${name} ${machine.metadata.uid ?? ""}`).slice(0, 10)}`;
    this.name = `${namespace ?? ""}/${own}`;
    this.#api = api;
    this.#object = {
      ...template,
      metadata: { ...template.metadata, name: own },
      spec: specFor(template, machine),
    };
    this.#ttl = numberAt(template, "spec", "ttlSecondsAfterFinished") ?? KEPT_SECONDS;
  }

  static async of(api: KubeApi, owner: Owner, hook: string, machine: KubeObject): Promise<HookJob> {
    const templates = ((await Inventory.load(api, owner)).state.machineJobs ?? []) as KubeObject[];
    const template = templates.find(({ metadata }) => metadata.name === hook);
    if (!template)
      throw new Failure("InventoryUnreadable", `the inventory in the cluster has no Job ${hook}`);
    return new HookJob(api, template, machine);
  }

  /** Returns the Job's health, or undefined if the Job does not exist yet. */
  async health(): Promise<ReturnType<typeof healthOf> | undefined> {
    const live = await this.#api.get(JOB, this.#object.metadata);
    return live && healthOf(live);
  }

  async start(): Promise<void> {
    await this.#api.create(JOB, this.#object);
  }

  /**
   * Sets the Job's final TTL. Call it only after the Machine is unblocked, because a Job that is deleted earlier would
   * run again.
   */
  async letExpire(): Promise<void> {
    await this.#api.patch(JOB, this.#object.metadata, { spec: { ttlSecondsAfterFinished: this.#ttl } });
  }

  async cancel(): Promise<void> {
    const live = await this.#api.get(JOB, this.#object.metadata);
    if (live) await this.#api.delete(JOB, live);
  }
}

function specFor(template: KubeObject, machine: KubeObject): JsonObject {
  const at = (...path: string[]): JsonObject => {
    const value = valueAt(template, ...path);
    return isJsonObject(value) ? value : {};
  };
  const pod = at("spec", "template", "spec");
  const node = nodeNameOf(machine);
  const withNodeName = (field: string): JsonObject[] =>
    objectsAt(pod, field).map((container) => ({
      ...container,
      env: [
        { name: "NODE_NAME", value: node },
        ...objectsAt(container, "env").filter(({ name }) => name !== "NODE_NAME"),
      ],
    }));
  const isOnNode = template.metadata.annotations?.[ANNOTATIONS.hookOnNode.key] === "true";
  const spec = {
    ...pod,
    containers: withNodeName("containers"),
    initContainers: withNodeName("initContainers"),
    ...(isOnNode && { nodeName: node }),
  };
  return {
    ...at("spec"),
    ttlSecondsAfterFinished: INITIAL_TTL_SECONDS,
    template: { ...at("spec", "template"), spec },
  };
}
