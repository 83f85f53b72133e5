import type { Limits } from "../../schemas/limits.ts";
import { type Descriptor, Digest } from "../../schemas/oci.ts";
import { digestMismatch } from "../digest.ts";
import { limitExceeded, readAtMost } from "../limit.ts";
import { headerOf } from "../network.ts";
import { followLink, type HttpResponse } from "./exchange.ts";
import { MANIFEST_TYPES, readRawManifest } from "./manifest.ts";
import { formatReference, isDigest, type RegistryLocation } from "./reference.ts";
import { refusal, unreachable } from "./registry-error.ts";
import type { RegistryHost, RegistryRequest } from "./registry-host.ts";
import {
  type BlobContent,
  blobNotFound,
  nameBlob,
  nameVersion,
  type RawManifest,
  type Repository,
} from "./repository.ts";

// Without every type listed, registries answer 404 for manifests that they do have.
const ACCEPT = { accept: MANIFEST_TYPES.join(", ") };

/** One repository, over the OCI distribution protocol. */
export class RegistryRepository implements Repository {
  readonly name: string;
  readonly #location: RegistryLocation;
  readonly #host: RegistryHost;
  readonly #limits: Limits;

  constructor({ host, repository }: RegistryLocation, connection: RegistryHost, limits: Limits) {
    this.#location = { kind: "registry", host, repository };
    this.name = formatReference(this.#location);
    this.#host = connection;
    this.#limits = limits;
  }

  async resolve(version: string): Promise<string | undefined> {
    // Registries that ration pulls count a GET of a manifest, but not a HEAD.
    const response = await this.#send({ method: "HEAD", target: `manifests/${version}`, headers: ACCEPT });
    if (response.status === 429) throw await refusal(response, `read ${nameVersion(this, version)}`);
    await response.body.dump();
    if (response.status === 404) return undefined;
    const digest = Digest.safeParse(
      isDigest(version) ? version : headerOf(response.headers, "docker-content-digest"),
    );
    // The header is optional, and only a GET has a body that explains an error.
    return response.status === 200 && digest.success
      ? digest.data
      : (await this.getManifest(version))?.digest;
  }

  async getManifest(version: string): Promise<RawManifest | undefined> {
    const response = await this.#send({ method: "GET", target: `manifests/${version}`, headers: ACCEPT });
    const subject = `the manifest of ${nameVersion(this, version)}`;
    if (!(await this.#found(response, subject))) return undefined;
    const bytes = await readAtMost(this.#stream(response), this.#limits.manifest);
    if (!bytes) throw limitExceeded(this.#limits, "manifest", subject);
    const manifest = readRawManifest(bytes);
    const expected = Digest.safeParse(
      isDigest(version) ? version : headerOf(response.headers, "docker-content-digest"),
    );
    if (expected.success && manifest.digest !== expected.data) {
      throw digestMismatch(subject, `its content has the digest ${manifest.digest}, not ${expected.data}`);
    }
    return manifest;
  }

  async putManifest(version: string, manifest: RawManifest): Promise<void> {
    const response = await this.#send({
      method: "PUT",
      target: `manifests/${version}`,
      headers: { "content-type": manifest.mediaType },
      body: manifest.bytes,
    });
    await this.#accepted(response, `write ${nameVersion(this, version)}`);
  }

  async hasBlob(digest: string): Promise<boolean> {
    const response = await this.#send({ method: "HEAD", target: `blobs/${digest}` });
    await response.body.dump();
    // Any other answer leads to an upload, whose error has a body that explains it.
    return response.status === 200;
  }

  async *openBlob(digest: string): AsyncGenerator<Uint8Array> {
    const response = await this.#send({ method: "GET", target: `blobs/${digest}` });
    if (!(await this.#found(response, nameBlob(this, digest)))) throw blobNotFound(this, digest);
    yield* this.#stream(response);
  }

  /** One POST and one PUT: chunked uploads meet a different limit at every registry. */
  async putBlob(descriptor: Descriptor, content: BlobContent): Promise<void> {
    const action = `upload to ${this.name}`;
    const started = await this.#send({ method: "POST", target: "blobs/uploads/" });
    await this.#accepted(started, action, "some registries need the repository to be created first");

    const target = followLink(started, headerOf(started.headers, "location"));
    target.search += `${target.search ? "&" : ""}digest=${descriptor.digest}`;
    const headers = { "content-type": "application/octet-stream", "content-length": String(descriptor.size) };
    await this.#accepted(await this.#send({ method: "PUT", target, headers, body: content }), action);
  }

  #send({ target, ...request }: RegistryRequest): Promise<HttpResponse> {
    const inRepository = typeof target === "string" ? `/v2/${this.#location.repository}/${target}` : target;
    return this.#host.send({ ...request, target: inRepository });
  }

  async #found(response: HttpResponse, subject: string): Promise<boolean> {
    if (response.status === 200) return true;
    if (response.status !== 404) throw await refusal(response, `read ${subject}`);
    await response.body.dump();
    return false;
  }

  async #accepted(response: HttpResponse, action: string, remedy?: string): Promise<void> {
    if (response.status < 200 || response.status > 299) throw await refusal(response, action, remedy);
    await response.body.dump();
  }

  async *#stream(response: HttpResponse): AsyncGenerator<Uint8Array> {
    try {
      yield* response.body as AsyncIterable<Uint8Array>;
    } catch (error) {
      throw unreachable(this.#location.host, error);
    }
  }
}
