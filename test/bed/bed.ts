import { setMaxListeners } from "node:events";
import { mkdirSync, mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ApiServer, Cluster } from "./cluster.ts";
import { playNodes } from "./nodes.ts";
import { reservePort } from "./ports.ts";
import { Daemon, output, type RunOptions } from "./processes.ts";
import { program, type ProgramName, ROOT } from "./programs.ts";
import { Registry, type RegistryOptions } from "./registry.ts";

export const CLI = join(ROOT, "dist/bundle.js");

export interface Served {
  daemon: Daemon;
  /** Where it serves artifacts. */
  url: string;
  storageDir: string;
}

/** Real servers on loopback for tests, the demo and benchmarks. `stop` ends them all and removes their files. */
export class TestBed {
  readonly root = mkdtempSync(join(tmpdir(), "kubebundle-bed-"));
  /** Keeps the programs under test away from the user's own settings and credentials. */
  readonly env: NodeJS.ProcessEnv = {
    // Nothing here leaves loopback, and reading these slows every start of Node.
    NODE_EXTRA_CA_CERTS: "",
    DOCKER_CONFIG: join(this.root, "docker"),
    XDG_STATE_HOME: join(this.root, "state"),
    XDG_CACHE_HOME: join(this.root, "cache"),
    XDG_CONFIG_HOME: join(this.root, "config"),
    KUBECONFIG: join(this.root, "no-kubeconfig"),
    KUBERNETES_SERVICE_HOST: undefined,
    SOURCE_DATE_EPOCH: undefined,
  };
  readonly #stops: (() => unknown)[] = [];
  readonly #shutdown = new AbortController();
  #etcd: Promise<string> | undefined;
  #folders = 0;

  constructor() {
    setMaxListeners(0, this.#shutdown.signal);
  }

  /** A new, empty folder. */
  folder(name = "work"): string {
    const path = join(this.root, `${name}-${++this.#folders}`);
    mkdirSync(path);
    return path;
  }

  onStop(stop: () => unknown): void {
    this.#shutdown.signal.throwIfAborted();
    this.#stops.push(stop);
  }

  daemon(file: string, args: string[], options: RunOptions = {}): Daemon {
    this.#shutdown.signal.throwIfAborted();
    const daemon = new Daemon(file, args, { ...options, env: { ...this.env, ...options.env } });
    this.onStop(() => daemon.stop());
    return daemon;
  }

  async startRegistry(options: RegistryOptions = {}): Promise<Registry> {
    const registry = new Registry(this.folder("registry"), await reservePort(), options);
    this.onStop(() => registry.stop());
    await registry.start();
    return registry;
  }

  /** All API servers of a bed share one etcd. With `nodes`, workloads become ready by themselves. */
  async startCluster({
    nodes,
    flags,
    binary,
  }: { nodes?: boolean; flags?: string[]; binary?: ProgramName } = {}): Promise<
    Cluster & { server: ApiServer }
  > {
    const server = new ApiServer(
      this.folder("cluster"),
      await reservePort(),
      await (this.#etcd ??= this.#startEtcd()),
    );
    this.onStop(() => server.stop());
    await server.start(flags, binary);
    const cluster = await this.connect(server.kubeconfigPath);
    if (nodes) void playNodes(cluster.api.with({ signal: this.#shutdown.signal }));
    return Object.assign(cluster, { server });
  }

  /** One with our CRDs. */
  async startManagement(): Promise<Cluster & { server: ApiServer }> {
    const cluster = await this.startCluster();
    await output(process.execPath, [CLI, "install", "--crds-only", "--kubeconfig", cluster.kubeconfigPath], {
      env: this.env,
    });
    return cluster;
  }

  async connect(kubeconfigPath: string): Promise<Cluster> {
    const cluster = await Cluster.from(kubeconfigPath);
    this.onStop(() => cluster.close());
    return cluster;
  }

  /** Starts `bundle controller` or `bundle serve`, on a free port and an empty store unless they are given. */
  async serve(
    args: string[],
    options: RunOptions & { url?: string; storageDir?: string } = {},
  ): Promise<Served> {
    const { url = `http://127.0.0.1:${await reservePort()}`, storageDir = this.folder("store") } = options;
    const daemon = this.daemon(
      process.execPath,
      [CLI, ...args, "--artifact-addr", new URL(url).host, "--storage-dir", storageDir],
      options,
    );
    await daemon.ready(() => daemon.log.includes("serving artifacts"));
    return { daemon, url, storageDir };
  }

  /** Starts a controller that serves no artifacts. */
  async startApplier(args: string[]): Promise<Daemon> {
    const daemon = this.daemon(process.execPath, [CLI, "controller", ...args]);
    await daemon.ready(() => daemon.log.includes("controller started"));
    return daemon;
  }

  async stop(): Promise<void> {
    this.#shutdown.abort();
    for (const stop of this.#stops.splice(0).reverse()) await stop();
    await rm(this.root, { recursive: true, force: true, maxRetries: 3 });
  }

  async #startEtcd(): Promise<string> {
    const clients = `http://127.0.0.1:${await reservePort()}`;
    const peers = `http://127.0.0.1:${await reservePort()}`;
    const daemon = this.daemon(await program("etcd"), [
      `--data-dir=${this.folder("etcd")}`,
      `--listen-client-urls=${clients}`,
      `--advertise-client-urls=${clients}`,
      `--listen-peer-urls=${peers}`,
      `--initial-advertise-peer-urls=${peers}`,
      `--initial-cluster=default=${peers}`,
      "--unsafe-no-fsync",
    ]);
    await daemon.ready(async () => (await fetch(`${clients}/health`)).ok);
    return clients;
  }
}
