import { generateKeyPairSync, randomUUID } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { KubeObject, ResourceType } from "../../schemas/external/object.ts";
import { KubeApi } from "../../src/kube/client.ts";
import { parseUntrustedKubeconfig } from "../../src/kube/config/kubeconfig.ts";
import { Discovery, type DiscoveryCache } from "../../src/kube/discovery.ts";
import { Connection } from "../../src/kube/transport/connection.ts";
import { backUp, type EtcdBackup, restore } from "./etcd-backup.ts";
import { Daemon, output } from "./processes.ts";
import { program, type ProgramName } from "./programs.ts";

/** A client of a running API server, as its administrator. Any process can make one from the kubeconfig. */
export class Cluster {
  readonly kubeconfigPath: string;
  readonly kubeconfig: string;
  readonly api: KubeApi;
  readonly #connection: Connection;
  readonly #kinds: DiscoveryCache = new Map();
  readonly #writes: AuditEntry[] = [];
  #auditBytes = 0;

  constructor(kubeconfigPath: string, kubeconfig: string) {
    this.kubeconfigPath = kubeconfigPath;
    this.kubeconfig = kubeconfig;
    this.#connection = new Connection(parseUntrustedKubeconfig(kubeconfig, kubeconfigPath));
    this.api = new KubeApi(this.#connection);
  }

  static async from(kubeconfigPath: string): Promise<Cluster> {
    return new Cluster(kubeconfigPath, await readFile(kubeconfigPath, "utf8"));
  }

  async typeOf({ apiVersion, kind }: { apiVersion: string; kind: string }): Promise<ResourceType> {
    const type = await new Discovery(this.api, this.#kinds).find(apiVersion, kind);
    if (!type) throw new Error(`the cluster does not serve ${kind} in ${apiVersion}`);
    return type;
  }

  async get(
    apiVersion: string,
    kind: string,
    name: string,
    namespace?: string,
  ): Promise<KubeObject | undefined> {
    return this.api.get(await this.typeOf({ apiVersion, kind }), { namespace, name });
  }

  async apply(object: KubeObject, fieldManager = "test"): Promise<KubeObject> {
    return this.api.apply(await this.typeOf(object), object, { fieldManager, force: true });
  }

  async kubectl(args: string[], input?: string): Promise<string> {
    const cache = `--cache-dir=${join(this.kubeconfigPath, "../kubectl-cache")}`;
    return output(await program("kubectl"), [`--kubeconfig=${this.kubeconfigPath}`, cache, ...args], {
      input,
    });
  }

  /** The requests that changed something or tried to, in order, from the server's audit log. */
  async writes(): Promise<AuditEntry[]> {
    // The log of a shared server grows long, so each call parses only the complete lines that are new.
    const log = await readFile(join(this.kubeconfigPath, "../audit.log"));
    const lines = log.subarray(this.#auditBytes, log.lastIndexOf("\n") + 1);
    this.#auditBytes += lines.length;
    for (const line of lines.toString().split("\n").slice(0, -1))
      this.#writes.push(JSON.parse(line) as AuditEntry);
    return [...this.#writes];
  }

  close(): void {
    this.#connection.close();
  }
}

export interface AuditEntry {
  verb: string;
  requestURI: string;
  userAgent: string;
  user: { username: string };
  objectRef?: { resource: string; subresource?: string; namespace?: string; name?: string };
  responseStatus?: { code: number };
}

/** Each has a token of its own, and full rights. */
const USERS = ["admin", "applier", "rotated"] as const;

const AUDIT_POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [
    { level: "None", users: ["system:apiserver"] },
    { level: "Metadata", verbs: ["create", "update", "patch", "delete", "deletecollection"] },
  ],
};

/** A real kube-apiserver with RBAC, under its own prefix in etcd. It keeps its port and data across a restart. */
export class ApiServer {
  readonly #folder: string;
  readonly #port: number;
  readonly #etcdUrl: string;
  readonly #id = randomUUID();
  #daemon: Daemon | undefined;

  constructor(folder: string, port: number, etcdUrl: string) {
    this.#folder = folder;
    this.#port = port;
    this.#etcdUrl = etcdUrl;
  }

  /** The administrator's. Those of the other users lie beside it, as `NAME.kubeconfig`. */
  get kubeconfigPath(): string {
    return this.#path("admin.kubeconfig");
  }

  get pid(): number | undefined {
    return this.#daemon?.pid;
  }

  async start(extraFlags: string[] = [], binary: ProgramName = "kube-apiserver"): Promise<void> {
    if (!this.#daemon) await this.#writeSettings();
    const flags = {
      "bind-address": "127.0.0.1",
      "advertise-address": "127.0.0.1",
      "secure-port": this.#port,
      "endpoint-reconciler-type": "none",
      "allow-privileged": true,
      "etcd-servers": this.#etcdUrl,
      "etcd-prefix": `/${this.#id}`,
      "cert-dir": this.#folder,
      "token-auth-file": this.#path("tokens.csv"),
      "authorization-mode": "RBAC",
      "service-cluster-ip-range": "10.96.0.0/16",
      "service-account-issuer": "https://kubernetes.default.svc",
      "service-account-key-file": this.#path("accounts.key"),
      "service-account-signing-key-file": this.#path("accounts.key"),
      "audit-policy-file": this.#path("audit.json"),
      "audit-log-path": this.#path("audit.log"),
      // In megabytes. The log must not be rotated, because `writes` reads one file.
      "audit-log-maxsize": 10_000,
      // Webhooks and APIServices then look for endpoints and find none, instead of dialling a Service's address.
      "enable-aggregator-routing": true,
    };
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${String(value)}`);
    // Collecting garbage less often trades memory for a quicker start.
    const env = { GOGC: "400" };
    const daemon = (this.#daemon = new Daemon(await program(binary), [...args, ...extraFlags], { env }));
    await daemon.ready(() => daemon.log.includes("Serving securely"));
    await this.#writeKubeconfigs();
    const cluster = await Cluster.from(this.kubeconfigPath);
    try {
      await daemon.ready(
        async () =>
          (await text((await cluster.api.open({ path: "/readyz" }, AbortSignal.timeout(5000))).body)) ===
          "ok",
      );
      await daemon.ready(() => cluster.get("v1", "Service", "kubernetes", "default"));
    } finally {
      cluster.close();
    }
  }

  async stop(): Promise<void> {
    await this.#daemon?.stop();
  }

  backUp(): Promise<EtcdBackup> {
    return backUp(this.#etcdUrl, `/${this.#id}`);
  }

  /** The server is stopped meanwhile. */
  async restore(backup: EtcdBackup): Promise<void> {
    await this.stop();
    await restore(this.#etcdUrl, `/${this.#id}`, backup);
    await this.start();
  }

  async #writeSettings(): Promise<void> {
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    await writeFile(this.#path("accounts.key"), privateKey.export({ type: "sec1", format: "pem" }));
    await writeFile(
      this.#path("tokens.csv"),
      USERS.map((user) => `${user}-${this.#id},${user},${user},system:masters\n`).join(""),
    );
    await writeFile(this.#path("audit.json"), JSON.stringify(AUDIT_POLICY));
  }

  async #writeKubeconfigs(): Promise<void> {
    const authority = await readFile(this.#path("apiserver.crt"), "base64");
    for (const user of USERS) {
      const config = {
        apiVersion: "v1",
        kind: "Config",
        "current-context": "bed",
        clusters: [
          {
            name: "bed",
            cluster: { server: `https://127.0.0.1:${this.#port}`, "certificate-authority-data": authority },
          },
        ],
        users: [{ name: user, user: { token: `${user}-${this.#id}` } }],
        contexts: [{ name: "bed", context: { cluster: "bed", user } }],
      };
      await writeFile(this.#path(`${user}.kubeconfig`), JSON.stringify(config, undefined, 2), {
        mode: 0o600,
      });
    }
  }

  #path(name: string): string {
    return join(this.#folder, name);
  }
}
