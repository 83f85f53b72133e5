import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { beforeAll, inject } from "vitest";
import { BUNDLE_DEPLOYMENT } from "../../schemas/api/bundle-deployment.ts";
import { BUNDLE } from "../../schemas/api/bundle.ts";
import { findCondition } from "../../schemas/api/resource.ts";
import { DEFAULT_LIMITS } from "../../schemas/limits.ts";
import { describeContent, packContent } from "../../src/bundle/pack.ts";
import { identityObjects, namespaceObject } from "../../src/install/manifests.ts";
import { DEFAULT_NAMESPACE, INSTALLED_NAME } from "../../src/install/settings.ts";
import { EVENT } from "../../src/kube/resource-types.ts";
import { listAll } from "../../src/kube/watch.ts";
import { putMissingBlobs } from "../../src/oci/repository.ts";
import { until } from "../bed/until.ts";
import { withRepository } from "./artifacts.ts";
import { toTree } from "./files.ts";
import { configMap, inNamespace, namespace, secret } from "./objects.ts";

export function uniqueName(prefix) {
  return `${prefix}-${randomUUID().slice(0, 8)}`;
}

export function kubeconfigOf(cluster, user) {
  return readFileSync(join(cluster.kubeconfigPath, `../${user}.kubeconfig`), "utf8");
}

/** Of the ServiceAccount that `bundle install` makes, so that a permission which it lacks fails a test. */
export async function shippedKubeconfig(bed, management) {
  for (const object of [namespaceObject(DEFAULT_NAMESPACE), ...identityObjects(DEFAULT_NAMESPACE)])
    await management.apply(object);
  const { status } = await management.api.send({
    method: "POST",
    path: `/api/v1/namespaces/${DEFAULT_NAMESPACE}/serviceaccounts/${INSTALLED_NAME}/token`,
    body: { spec: { expirationSeconds: 7200 } },
  });
  const config = JSON.parse(management.kubeconfig);
  config.users[0].user = { token: status.token };
  config.contexts[0].context.namespace = DEFAULT_NAMESPACE;
  const path = join(bed.files({ config: JSON.stringify(config) }), "config");
  const account = await bed.connect(path);
  await until("its rights", () => listAll(account.api, { type: BUNDLE }));
  return path;
}

/** One namespace of the shared management cluster with a controller of its own, for a test file. */
export function useTenant(bed, options = {}) {
  const tenant = new Tenant(bed);
  beforeAll(() => tenant.start(options));
  return tenant;
}

export class Tenant {
  namespace = uniqueName("team");

  constructor(bed) {
    this.bed = bed;
  }

  async start({ registry, management, workload, args = [], env } = {}) {
    const servers = inject("servers");
    this.registry = registry ?? servers.registry;
    this.management = management ?? (await this.bed.connect(servers.management));
    this.workload = workload ?? (await this.bed.connect(servers.workload));
    await this.management.apply(namespace(this.namespace));
    await this.put(secret("workload", { value: kubeconfigOf(this.workload, "applier") }));
    await this.startController(args, { env });
    return this;
  }

  get clusterFlags() {
    return ["--kubeconfig", this.management.kubeconfigPath, "-n", this.namespace];
  }

  async startController(args = [], options = {}) {
    this.shippedKubeconfig ??= await shippedKubeconfig(this.bed, this.management);
    this.controller = await this.bed.serve(
      ["controller", "--kubeconfig", this.shippedKubeconfig, "-n", this.namespace, ...args],
      options,
    );
  }

  url(name) {
    return `oci://${this.registry}/${this.namespace}/${name}`;
  }

  /** Pushes objects, or files by name, with no lint in the way. Gives the revision. */
  async push(name, content, tag = "stable") {
    const tree = toTree(Array.isArray(content) ? { "objects.yaml": content } : content);
    const settings = { limits: DEFAULT_LIMITS };
    const { manifest, config, layer } = describeContent(await packContent(tree, settings), settings);
    await withRepository(this.url(name), async (repository) => {
      await putMissingBlobs(repository, [config, layer]);
      await repository.putManifest(tag, manifest);
    });
    return `${tag}@${manifest.digest}`;
  }

  put(object) {
    return this.management.apply({ ...object, metadata: { ...object.metadata, namespace: this.namespace } });
  }

  async bundle(name, spec = {}) {
    const resource = new Handle(this, BUNDLE, name);
    await resource.put({ url: this.url(name), ref: { tag: "stable" }, interval: "1h", ...spec });
    return resource;
  }

  async deployment(name, spec = {}) {
    const resource = new Handle(this, BUNDLE_DEPLOYMENT, name);
    await resource.put({
      bundleRef: { name },
      target: { kubeConfig: { secretRef: { name: "workload" } } },
      interval: "1h",
      ...spec,
    });
    return resource;
  }

  /** Pushes content, and makes a Bundle and a deployment of it. `ship` releases new content to them. */
  async addOn(content, spec = {}, name = uniqueName("addon")) {
    await this.push(name, content);
    const bundle = await this.bundle(name);
    const deployment = await this.deployment(name, spec);
    const ship = async (next) => {
      const revision = await this.push(name, next);
      await bundle.reconcile();
      await deployment.until(
        `revision ${revision} to be attempted`,
        ({ status }) => status.attemptedRevision === revision,
      );
      return revision;
    };
    return Object.assign(deployment, { bundle, ship });
  }

  /** A new namespace in the workload cluster. */
  async workloadNamespace() {
    return (await this.workload.apply(namespace(uniqueName("apps")))).metadata.name;
  }

  /** ConfigMaps with these names, in a new namespace of the workload cluster. They are not applied. */
  async configMaps(...names) {
    return inNamespace(
      await this.workloadNamespace(),
      names.map((name) => configMap(name)),
    );
  }

  /** Stores a kubeconfig in a Secret, and returns the part of a deployment's spec that refers to it. */
  async targetOf(kubeconfig) {
    const name = uniqueName("target");
    await this.put(secret(name, { value: kubeconfig }));
    return { target: { kubeConfig: { secretRef: { name } } } };
  }

  /** An add-on whose default namespace, `home`, is new. `live` reads an object from that namespace. */
  async addOnInOwnNamespace(content, spec = {}) {
    const home = await this.workloadNamespace();
    const deployment = await this.addOn(content, { defaultNamespace: home, ...spec });
    return Object.assign(deployment, { home, live: (object) => this.live(inNamespace(home, [object])[0]) });
  }

  live({ apiVersion, kind, metadata }) {
    return this.workload.get(apiVersion, kind, metadata.name, metadata.namespace);
  }

  exist(objects) {
    return Promise.all(objects.map(async (object) => (await this.live(object)) !== undefined));
  }

  /** Plays the part of the object's own controller. */
  async setStatus(object, status) {
    await this.workload.api.patch(
      await this.workload.typeOf(object),
      object.metadata,
      { status },
      { subresource: "status" },
    );
  }

  async remove(object) {
    await this.workload.api.delete(await this.workload.typeOf(object), object);
  }

  /** The writes to the workload cluster whose path has one of these words in it. */
  async writesTo(...words) {
    const writes = (await this.workload.writes()).filter(({ user }) => user.username === "applier");
    return writes
      .map(({ verb, requestURI }) => `${verb} ${requestURI}`)
      .filter((line) => words.some((word) => line.includes(word)));
  }

  async inventory(name, inventoryNamespace = "kube-system") {
    const found = await this.workload.get(
      "v1",
      "Secret",
      `kubebundle.${this.namespace}.${name}`,
      inventoryNamespace,
    );
    return found && JSON.parse(gunzipSync(Buffer.from(found.data["inventory.json.gz"], "base64")).toString());
  }
}

export class Handle {
  constructor(tenant, type, name) {
    this.api = tenant.management.api;
    this.type = type;
    this.name = name;
    this.metadata = { namespace: tenant.namespace, name };
  }

  get() {
    return this.api.get(this.type, this.metadata);
  }

  put(spec) {
    const { apiVersion, kind } = this.type;
    return this.api.apply(
      this.type,
      { apiVersion, kind, metadata: this.metadata, spec },
      { fieldManager: "test", force: true },
    );
  }

  patch(patch) {
    return this.api.patch(this.type, this.metadata, patch);
  }

  setStatus(status) {
    return this.api.patch(this.type, this.metadata, { status }, { subresource: "status" });
  }

  async delete() {
    await this.api.delete(this.type, { metadata: this.metadata });
  }

  gone() {
    return until(`${this.name} to go`, async () => {
      const resource = await this.get();
      if (resource) throw new Error(JSON.stringify(resource.status));
      return true;
    });
  }

  until(what, check) {
    return until(`${this.type.kind} ${this.name}: ${what}`, async () => {
      const resource = await this.get();
      if (!check(resource)) throw new Error(JSON.stringify(resource.status));
      return resource;
    });
  }

  /** Waits for the Ready condition of the present spec to have this reason, and gives the resource. */
  async reason(reason, words = "") {
    const resource = await this.until(`${reason} ${words}`, ({ metadata, status }) => {
      const ready = findCondition(status, "Ready");
      return (
        ready?.observedGeneration === metadata.generation &&
        ready.reason === reason &&
        ready.message.match(words)
      );
    });
    return { ...resource, message: findCondition(resource.status, "Ready").message };
  }

  ready(words) {
    return this.reason("Succeeded", words);
  }

  /** Asks for a reconcile, and gives the resource once one has ended. */
  async reconcile() {
    const token = randomUUID();
    await this.patch({ metadata: { annotations: { "reconcile.fluxcd.io/requestedAt": token } } });
    return this.until("a reconcile", ({ status }) => status.lastHandledReconcileAt === token);
  }

  async events() {
    const fieldSelector = `involvedObject.name=${this.name},involvedObject.kind=${this.type.kind}`;
    return (await listAll(this.api, { type: EVENT, namespace: this.metadata.namespace, fieldSelector }))
      .objects;
  }

  event(reason, words = "") {
    return until(`the event ${reason} ${words}`, async () =>
      (await this.events()).find((event) => event.reason === reason && event.message.match(words)),
    );
  }
}
