import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { hashSync } from "bcryptjs";
import { BUNDLE_SET } from "../../schemas/api/bundle-set.ts";
import { BUNDLE } from "../../schemas/api/bundle.ts";
import type { JsonObject } from "../../schemas/json.ts";
import { digestOf } from "../../src/base/digest.ts";
import { textAt } from "../../src/base/json.ts";
import { resourcePath } from "../../src/kube/client.ts";
import { SECRET, SERVICE_ACCOUNT } from "../../src/kube/resource-types.ts";
import { writeYaml } from "../../src/manifest/yaml/write.ts";
import { pack } from "../../src/operations/pack.ts";
import { push } from "../../src/operations/push.ts";
import { generateKeys } from "../../src/signature/keys.ts";
import type { Served, TestBed } from "../../test/bed/bed.ts";
import { addCluster, CLUSTER, putKubeconfig, serveClusters } from "../../test/bed/cluster-api.ts";
import type { ApiServer, Cluster } from "../../test/bed/cluster.ts";
import type { EtcdBackup } from "../../test/bed/etcd-backup.ts";
import type { Registry } from "../../test/bed/registry.ts";
import { type Relay, relay } from "../../test/bed/relay.ts";
import { putResource } from "../../test/bed/resources.ts";
import { MovingSecret } from "./moves.ts";
import { configMap, NAMESPACE, objectsOf, type Release } from "./releases.ts";

export const BUDGET = 1;
export const NAME = "addon";
export const BYSTANDER = "bystander";
const SITES = ["a", "b", "c", "d"];

/** An API server, and the way by which the controller reaches it. */
export interface Site {
  name: string;
  cluster: Cluster & { server: ApiServer };
  way: Relay;
  /** By the length of the audit log at a restart, the latest release then present. A kill can lose the log's last lines. */
  restarts: Map<number, number>;
}

interface Parts {
  bed: TestBed;
  registry: Registry;
  registryWay: Relay;
  passwordFile: string;
  management: Site;
  sites: Site[];
  keys: { privateKey: string; publicKey: string };
}

/** A signed add-on that one set rolls over several real clusters. */
export class World {
  readonly registry: Registry;
  readonly registryWay: Relay;
  readonly management: Site;
  readonly sites: Site[];
  /** By number. */
  readonly releases: (Release & { digest: string; layer: string })[] = [];
  /** The digest at each repository's tag. */
  readonly lastPushed = new Map<string, string>();
  readonly movingSecret: MovingSecret;
  /** For each cluster that has been paused, until when. */
  readonly pausedUntilMs = new Map<string, number>();
  /** The controller's temporary folder. */
  readonly scratch: string;
  readonly #parts: Parts;
  readonly #accounts = new Map<Site, string>();
  readonly #kubeconfigs = new Map<Site, string>();
  #controller: Served | undefined;
  #backup: EtcdBackup | undefined;
  #rotations = 0;
  #password = "";

  private constructor(parts: Parts) {
    this.#parts = parts;
    this.movingSecret = new MovingSecret(parts.management.cluster, (name, objects) =>
      this.#push(name, Buffer.from(writeYaml(objects)), parts.keys.privateKey),
    );
    this.scratch = parts.bed.folder("scratch");
    ({
      registry: this.registry,
      registryWay: this.registryWay,
      management: this.management,
      sites: this.sites,
    } = parts);
  }

  static async start(bed: TestBed): Promise<World> {
    const site = async (name: string, cluster: Site["cluster"]): Promise<Site> => ({
      name,
      cluster,
      way: await relay(bed, cluster.api.server.host),
      restarts: new Map(),
    });
    const passwordFile = join(bed.folder(), "htpasswd");
    await writeFile(passwordFile, "");
    const registry = await bed.startRegistry({
      config: { auth: { htpasswd: { realm: "chaos", path: passwordFile } } },
    });
    const world = new World({
      bed,
      registry,
      passwordFile,
      registryWay: await relay(bed, registry.host),
      management: await site("management", await bed.startManagement()),
      sites: await Promise.all(
        SITES.map(async (name) => site(name, await bed.startCluster({ nodes: true }))),
      ),
      keys: await generateKeys(""),
    });
    await world.#furnish();
    return world;
  }

  get controller(): Served {
    if (!this.#controller) throw new Error("the controller has not been started");
    return this.#controller;
  }

  async startController(): Promise<void> {
    const { bed } = this.#parts;
    const path = join(bed.root, "controller.kubeconfig");
    await writeFile(path, kubeconfigVia(this.management));
    this.#controller = await bed.serve(["controller", "--kubeconfig", path, "--retention=10s"], {
      ...this.#controller,
      env: { TMPDIR: this.scratch },
    });
  }

  async ship(nature: Release["nature"], hasExtra: boolean): Promise<string> {
    const release = { number: this.releases.length, nature, hasExtra };
    const content = Buffer.from(writeYaml(objectsOf(release)));
    const { digest, layer } = await pack(content);
    this.releases.push({ ...release, digest, layer: digestOf(layer) });
    const { privateKey } = nature === "forged" ? await generateKeys("") : this.#parts.keys;
    await this.#push(NAME, content, nature === "unsigned" ? undefined : privateKey);
    return `release ${release.number} is ${nature}`;
  }

  async #push(name: string, content: Buffer, key: string | undefined): Promise<string> {
    const { digest } = await push(content, `oci://${this.registry.host}/${name}:stable`, {
      insecure: true,
      sign: key === undefined ? undefined : { key },
      credentials: { username: NAME, password: this.#password },
    });
    this.lastPushed.set(name, digest);
    return digest;
  }

  async backUp(): Promise<void> {
    this.#backup = await this.management.cluster.server.backUp();
  }

  /** The controller lives through it. Credentials and pauses are then brought up to date, as their owners would. */
  async restore(): Promise<void> {
    const { cluster, way } = this.management;
    if (!this.#backup) throw new Error("there is no backup");
    way.goDown();
    await cluster.server.restore(this.#backup);
    await this.#putPassword();
    for (const site of this.sites) {
      await putKubeconfig(cluster, site.name, this.#kubeconfigs.get(site) ?? "");
      await this.setPaused(site, this.isPaused(site));
    }
    way.isDown = false;
  }

  isPaused({ name }: Site): boolean {
    return this.pausedUntilMs.get(name) === Infinity;
  }

  async setPaused(site: Site, paused: boolean): Promise<void> {
    if (paused || this.isPaused(site)) this.pausedUntilMs.set(site.name, paused ? Infinity : Date.now());
    await this.management.cluster.api.patch(
      CLUSTER,
      { namespace: "default", name: site.name },
      { spec: { paused } },
    );
  }

  /** The old password stops working first. */
  async rotatePassword(): Promise<void> {
    this.#password = `password-${++this.#rotations}`;
    await writeFile(this.#parts.passwordFile, `${NAME}:${hashSync(this.#password, 4)}\n`);
    await this.#putPassword();
  }

  async #putPassword(): Promise<void> {
    const auths = { [this.registryWay.host]: { username: NAME, password: this.#password } };
    await this.#putSecret("pull", ".dockerconfigjson", JSON.stringify({ auths }));
  }

  /** Gives the controller a new ServiceAccount's token, and deletes the old account. */
  async rotateToken(site: Site): Promise<void> {
    await putKubeconfig(this.management.cluster, site.name, await this.#newKubeconfig(site));
  }

  async #newKubeconfig(site: Site): Promise<string> {
    const { cluster } = site;
    const account = (name: string): Parameters<Cluster["apply"]>[0] => ({
      apiVersion: "v1",
      kind: SERVICE_ACCOUNT.kind,
      metadata: { namespace: "kube-system", name },
    });
    const [earlier, name] = [this.#accounts.get(site), `addons-${++this.#rotations}`];
    if (earlier) await cluster.api.delete(SERVICE_ACCOUNT, account(earlier));
    const { metadata } = await cluster.apply(account(name));
    this.#accounts.set(site, name);
    const issued = await cluster.api.send({
      method: "POST",
      path: resourcePath(SERVICE_ACCOUNT, metadata, "token"),
      body: { spec: { expirationSeconds: 86_400 } },
    });
    const kubeconfig = kubeconfigVia(site).replace(
      /"token": "[^"]*"/,
      `"token": "${textAt(issued, "status", "token") ?? ""}"`,
    );
    this.#kubeconfigs.set(site, kubeconfig);
    return kubeconfig;
  }

  async #putSecret(name: string, key: string, value: string): Promise<void> {
    await this.management.cluster.apply({
      apiVersion: "v1",
      kind: SECRET.kind,
      metadata: { namespace: "default", name },
      data: { [key]: btoa(value) },
    });
  }

  async #furnish(): Promise<void> {
    const [{ cluster: management }, labels, rbac] = [
      this.management,
      { [NAME]: "on" },
      "rbac.authorization.k8s.io",
    ];
    await serveClusters(management);
    for (const site of this.sites) {
      await site.cluster.apply({
        apiVersion: `${rbac}/v1`,
        kind: "ClusterRoleBinding",
        metadata: { name: NAME },
        roleRef: { apiGroup: rbac, kind: "ClusterRole", name: "cluster-admin" },
        subjects: [{ apiGroup: rbac, kind: "Group", name: "system:serviceaccounts:kube-system" }],
      });
      await site.cluster.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: NAMESPACE } });
      await site.cluster.apply(configMap(BYSTANDER));
      await addCluster(management, { name: site.name, labels, kubeconfig: await this.#newKubeconfig(site) });
    }
    await this.rotatePassword();
    await this.#putSecret("keys", "release.pub", this.#parts.keys.publicKey);
    await this.ship("good", true);
    const bundleSpecFor = (name: string): JsonObject => ({
      url: `oci://${this.registryWay.host}/${name}`,
      ref: { tag: "stable" },
      insecure: true,
      interval: "500ms",
      timeout: "3s",
      secretRef: { name: "pull" },
      verify: { provider: "cosign", secretRef: { name: "keys" } },
    });
    await putResource(management, BUNDLE, NAME, bundleSpecFor(NAME));
    await this.movingSecret.create(bundleSpecFor, labels);
    await putResource(management, BUNDLE_SET, NAME, {
      clusterSelector: { matchLabels: labels },
      bundles: [{ name: NAME }],
      template: { spec: { interval: "10s" } },
      rollout: { maxUnavailable: BUDGET },
    });
    await this.startController();
  }
}

function kubeconfigVia({ cluster, way }: Site): string {
  return cluster.kubeconfig.replace(cluster.api.server.host, way.host);
}
