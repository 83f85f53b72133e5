import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { hexOf } from "../../src/base/digest.ts";
import { Daemon } from "./processes.ts";
import { program } from "./programs.ts";

export interface RegistryOptions {
  /** Added to the registry's configuration file; `http` is merged. */
  config?: { http?: object; [section: string]: unknown };
}

/** The CNCF distribution registry. It keeps its port and its content across a restart. */
export class Registry {
  /** `127.0.0.1:PORT`. */
  readonly host: string;
  readonly #folder: string;
  readonly #options: RegistryOptions;
  #daemon: Daemon | undefined;

  constructor(folder: string, port: number, options: RegistryOptions) {
    this.host = `127.0.0.1:${port}`;
    this.#folder = folder;
    this.#options = options;
  }

  /** Holds a line for each request. */
  get log(): string {
    return this.#daemon?.log ?? "";
  }

  /** Where a blob lies on disk, for tests that damage one. */
  blobPath(digest: string): string {
    const hex = hexOf(digest);
    return join(this.#folder, "docker/registry/v2/blobs/sha256", hex.slice(0, 2), hex, "data");
  }

  async start(): Promise<void> {
    const { http, ...sections } = this.#options.config ?? {};
    const config = {
      version: "0.1",
      log: { level: "info" },
      storage: { filesystem: { rootdirectory: this.#folder }, delete: { enabled: true } },
      http: { addr: this.host, secret: "test bed", ...http },
      ...sections,
    };
    const path = join(this.#folder, "config.json");
    await writeFile(path, JSON.stringify(config));
    const daemon = (this.#daemon = new Daemon(await program("registry"), ["serve", path]));
    await daemon.ready(() => daemon.log.includes("listening on"));
  }

  async stop(): Promise<void> {
    await this.#daemon?.stop();
  }
}
