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
import { MovingSecret } from "./moving-secret.ts";
import { configMap, NAMESPACE, objectsOf, type Release } from "./releases.ts";

export const BUDGET = 1;
export const NAME = "addon";
export const BYSTANDER = "bystander";
const SITES = ["a", "b", "c", "d"];

/** An API server, and the relay through which the controller reaches it. */
export interface Site {
  name: string;
  cluster: Cluster & { server: ApiServer };
  relay: Relay;
  /**
   * Maps the length of the audit log at each restart to the latest release in the cluster at that time. This
   * is needed because killing the server can lose the last lines of the log.
   */
  restarts: Map<number, number>;
}

interface EnvironmentDeps {
  bed: TestBed;
  registry: Registry;
  registryRelay: Relay;
  passwordFile: string;
  management: Site;
  sites: Site[];
  keys: { privateKey: string; publicKey: string };
}

/** The system under test: a signed add-on that one set rolls out to several real API servers. */
export class Environment {
  readonly registry: Registry;
  readonly registryRelay: Relay;
  readonly management: Site;
  readonly sites: Site[];
  /** The releases that were pushed, indexed by their number. */
  readonly releases: (Release & { digest: string; layer: string })[] = [];
  /** The digest at each repository's tag. */
  readonly lastPushed = new Map<string, string>();
  readonly movingSecret: MovingSecret;
  /** For each cluster that has been paused, when the pause ended. Infinity while it is still paused. */
  readonly pausedUntilMs = new Map<string, number>();
  /** The controller's temporary folder. */
  readonly scratch: string;
  readonly #deps: EnvironmentDeps;
  readonly #accounts = new Map<Site, string>();
  readonly #kubeconfigs = new Map<Site, string>();
  #controller: Served | undefined;
  #backup: EtcdBackup | undefined;
  #rotations = 0;
  #password = "";

  private constructor(deps: EnvironmentDeps) {
    this.#deps = deps;
    this.movingSecret = new MovingSecret(deps.management.cluster, (name, objects) =>
      this.#push(name, Buffer.from(writeYaml(objects)), deps.keys.privateKey),
    );
    this.scratch = deps.bed.folder("scratch");
    this.registry = deps.registry;
    this.registryRelay = deps.registryRelay;
    this.management = deps.management;
    this.sites = deps.sites;
  }

  static async start(bed: TestBed): Promise<Environment> {
    const site = async (name: string, cluster: Site["cluster"]): Promise<Site> => ({
      name,
      cluster,
      relay: await relay(bed, cluster.api.server.host),
      restarts: new Map(),
    });
    const passwordFile = join(bed.folder(), "htpasswd");
    await writeFile(passwordFile, "");
    const registry = await bed.startRegistry({
      config: { auth: { htpasswd: { realm: "chaos", path: passwordFile } } },
    });
    const env = new Environment({
      bed,
      registry,
      passwordFile,
      registryRelay: await relay(bed, registry.host),
      management: await site("management", await bed.startManagement()),
      sites: await Promise.all(
        SITES.map(async (name) => site(name, await bed.startCluster({ nodes: true }))),
      ),
      keys: await generateKeys(""),
    });
    await env.#setUp();
    return env;
  }

  get controller(): Served {
    if (!this.#controller) throw new Error("the controller has not been started");
    return this.#controller;
  }

  async startController(): Promise<void> {
    const { bed } = this.#deps;
    const path = join(bed.root, "controller.kubeconfig");
    await writeFile(path, kubeconfigVia(this.management));
    this.#controller = await bed.serve(["controller", "--kubeconfig", path, "--retention=10s"], {
      ...this.#controller,
      env: { TMPDIR: this.scratch },
    });
  }

  async publish(quality: Release["quality"], hasExtra: boolean): Promise<string> {
    const release = { number: this.releases.length, quality, hasExtra };
    const content = Buffer.from(writeYaml(objectsOf(release)));
    const { digest, layer } = await pack(content);
    this.releases.push({ ...release, digest, layer: digestOf(layer) });
    const { privateKey } = quality === "forged" ? await generateKeys("") : this.#deps.keys;
    await this.#push(NAME, content, quality === "unsigned" ? undefined : privateKey);
    return `release ${release.number} is ${quality}`;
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

  /**
   * Restores the backup while the controller keeps running. Then updates the credentials and pauses, as their
   * owners would.
   */
  async restore(): Promise<void> {
    const { cluster, relay } = this.management;
    if (!this.#backup) throw new Error("there is no backup");
    relay.goDown();
    await cluster.server.restore(this.#backup);
    await this.#putPassword();
    for (const site of this.sites) {
      await putKubeconfig(cluster, site.name, this.#kubeconfigs.get(site) ?? "");
      await this.setPaused(site, this.isPaused(site));
    }
    relay.isDown = false;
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

  /** Changes the registry's password before the Secret, so the old password fails for a moment. */
  async rotatePassword(): Promise<void> {
    this.#password = `password-${++this.#rotations}`;
    await writeFile(this.#deps.passwordFile, `${NAME}:${hashSync(this.#password, 4)}\n`);
    await this.#putPassword();
  }

  async #putPassword(): Promise<void> {
    const auths = { [this.registryRelay.host]: { username: NAME, password: this.#password } };
    await this.#putSecret("pull", ".dockerconfigjson", JSON.stringify({ auths }));
  }

  /** Gives the controller the token of a new ServiceAccount, and deletes the old ServiceAccount. */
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
    const previous = this.#accounts.get(site);
    const name = `addons-${++this.#rotations}`;
    if (previous) await cluster.api.delete(SERVICE_ACCOUNT, account(previous));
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

  async #setUp(): Promise<void> {
    const management = this.management.cluster;
    const labels = { [NAME]: "on" };
    const rbac = "rbac.authorization.k8s.io";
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
    await this.#putSecret("keys", "release.pub", this.#deps.keys.publicKey);
    await this.publish("good", true);
    const bundleSpecFor = (name: string): JsonObject => ({
      url: `oci://${this.registryRelay.host}/${name}`,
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

function kubeconfigVia({ cluster, relay }: Site): string {
  return cluster.kubeconfig.replace(cluster.api.server.host, relay.host);
}
