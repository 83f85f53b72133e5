import { readdir } from "node:fs/promises";
import { SET_LABEL } from "../../schemas/api/annotations.ts";
import { BUNDLE_DEPLOYMENT, type BundleDeployment } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE_SET } from "../../schemas/api/bundle-set.ts";
import { BUNDLE, type Bundle } from "../../schemas/api/bundle.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { digestOf, hexOf } from "../../src/base/digest.ts";
import { ifPresent } from "../../src/base/disk.ts";
import { objectsAt, textAt, toJson } from "../../src/base/json.ts";
import { CONFIG_MAP } from "../../src/kube/resource-types.ts";
import { listAll, listAndWatch } from "../../src/kube/watch.ts";
import { DAEMON_SET } from "../../test/bed/nodes.ts";
import { isReady } from "../../test/bed/resources.ts";
import { until } from "../../test/bed/until.ts";
import { BUDGET, BYSTANDER, type Environment, NAME, type Site } from "./environment.ts";
import { MOVING_SETS } from "./moving-secret.ts";
import { approveNewest } from "./operator.ts";
import { imageOf, isUntrusted, NAMESPACE, objectsOf, type Release } from "./releases.ts";
import { checkAuditLog, exceedsBudget } from "./rules.ts";

const CONVERGE_WITHIN_MS = 150_000;
const UNPAUSE_MARGIN_MS = 15_000;
const DOWNLOAD_WITHIN_MS = 500;

/**
 * Checks the safety rules from outside, over connections that no fault affects. A check throws on a
 * violation.
 */
export class SafetyChecker {
  readonly #env: Environment;
  readonly #violations: string[] = [];
  #bundle: Bundle | undefined;
  #updates = 0;
  #downloads = 0;

  constructor(env: Environment) {
    this.#env = env;
  }

  /** Watches every revision that the Bundle reports, and every step of the rollout. */
  watch(): void {
    const { api } = this.#env.management.cluster;
    const onBundle = (object: KubeObject): void => {
      if (object.metadata.name !== NAME) return;
      this.#bundle = object as unknown as Bundle;
      const { revision = "" } = this.#bundle.status?.artifact ?? {};
      if (this.#forged().some(({ digest }) => revision.endsWith(digest)))
        this.#violations.push(`the forged ${revision} was announced`);
    };
    void listAndWatch(
      api,
      { type: BUNDLE },
      { onList: (all) => all.forEach(onBundle), onChange: onBundle, onError: () => undefined },
    );

    // A paused cluster does not count against maxUnavailable, and a step that was decided during the pause
    // may be written just after it.
    const wasJustPaused = ({ spec }: BundleDeployment): boolean =>
      (this.#env.pausedUntilMs.get(spec.target.cluster?.name ?? "") ?? 0) > Date.now() - UNPAUSE_MARGIN_MS;
    const known = new Map<string, BundleDeployment>();
    const note = (object: KubeObject): void =>
      void known.set(object.metadata.name, object as unknown as BundleDeployment);
    const onChange = (object: KubeObject, isDeleted: boolean): void => {
      const { name } = object.metadata;
      const before = known.get(name);
      if (isDeleted) this.#violations.push(`the deployment ${name} was deleted`);
      if (before && before.spec.revision !== textAt(object, "spec", "revision")) {
        this.#updates++;
        const others = [...known.values()].filter((other) => other !== before && !wasJustPaused(other));
        if (exceedsBudget(before, others, BUDGET))
          this.#violations.push(`${name} was updated past the budget: ${toJson(others)}`);
      }
      note(object);
    };
    void listAndWatch(
      api,
      { type: BUNDLE_DEPLOYMENT, labelSelector: `${SET_LABEL}=${NAME}` },
      { onList: (all) => all.forEach(note), onChange, onError: () => undefined },
    );
  }

  /**
   * A download may fail, but a successful download must match the reported digest. A forged release must
   * never be served.
   */
  async checkServing(): Promise<void> {
    const { url, digest } = this.#bundle?.status?.artifact ?? {};
    const forged = this.#forged().at(-1)?.layer;
    if (url && digest) {
      const served = await download(url);
      if (served && digestOf(served) !== digest) this.#violations.push(`${url} gave other bytes`);
      if (served) this.#downloads++;
      if (forged && (await download(url.replace(hexOf(digest), hexOf(forged)))))
        this.#violations.push("a forged release was served");
    }
    const stored = (await ifPresent(readdir(this.#env.controller.storageDir, { recursive: true }))) ?? [];
    if (forged && stored.some((name) => name.includes(hexOf(forged))))
      this.#violations.push("a forged release was stored");
    if (!this.#env.controller.daemon.isRunning) this.#violations.push("the controller ended by itself");
    if (this.#env.controller.daemon.log.includes("InternalError"))
      this.#violations.push("the controller met an internal error");
    if (this.#violations.length > 0) throw new Error(this.#violations.join("\n"));
  }

  /**
   * Checks the audit logs, and returns a summary. A run without updates, prunes or downloads proves nothing,
   * so it fails.
   */
  async checkWrites(): Promise<string> {
    await this.checkServing();
    const { sites, releases, movingSecret } = this.#env;
    for (const { name, cluster } of sites)
      if (!(await movingSecret.isIntact(cluster)))
        throw new Error(`${name} has lost what its operator wrote`);
    let deletions = 0;
    for (const { cluster, restarts } of sites)
      deletions += checkAuditLog(await cluster.writes(), releases, restarts);
    const summary = `${releases.length} releases, ${this.#updates} cluster updates, ${deletions} prunes, ${movingSecret.moves} moves, ${this.#downloads} downloads`;
    if ([this.#updates, deletions, this.#downloads].includes(0))
      throw new Error(`too little happened: ${summary}`);
    return summary;
  }

  async untilConverged(): Promise<void> {
    const { management, sites, releases } = this.#env;
    const check = async (): Promise<boolean> => {
      await approveNewest(this.#env);
      for (const site of sites) await requireExactly(site, releases.at(-1) as Release);
      const { api } = management.cluster;
      for (const name of [NAME, ...MOVING_SETS]) {
        const set = await api.get(BUNDLE_SET, { namespace: "default", name });
        if (!set || !isReady(set)) throw new Error(toJson(set?.status));
        const kept = await listAll(api, { type: CONFIG_MAP, labelSelector: `${SET_LABEL}=${name}` });
        if (kept.objects.length !== 1)
          throw new Error(`the set ${name} keeps ${kept.objects.length} releases`);
      }
      return true;
    };
    await until("every cluster to converge", check, CONVERGE_WITHIN_MS);
  }

  #forged(): Environment["releases"] {
    return this.#env.releases.filter(isUntrusted);
  }
}

async function download(url: string): Promise<Uint8Array | undefined> {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_WITHIN_MS) });
    const bytes = new Uint8Array(await response.arrayBuffer());
    return response.ok ? bytes : undefined;
  } catch {
    return undefined;
  }
}

async function requireExactly({ name, cluster: { api } }: Site, release: Release): Promise<void> {
  const lists = await Promise.all(
    [CONFIG_MAP, DAEMON_SET].map((type) => listAll(api, { type, namespace: NAMESPACE })),
  );
  const live = new Map(
    lists.flatMap(({ objects }) => objects.map((object) => [object.metadata.name, object])),
  );
  const [container] = objectsAt(live.get("agent"), "spec", "template", "spec", "containers");
  const found = toJson([
    [...live.keys()].sort(),
    textAt(live.get("settings"), "data", "release"),
    container?.image,
  ]);
  const names = objectsOf(release).flatMap(({ metadata }) => (metadata.namespace ? metadata.name : []));
  const wanted = toJson([[...names, BYSTANDER].sort(), String(release.number), imageOf(release)]);
  if (found !== wanted) throw new Error(`${name} has ${found}, not ${wanted}`);
}
