import { Descriptor, Digest, MEDIA_TYPES, Tag } from "../../schemas/external/oci.ts";
import type { Limits } from "../../schemas/limits.ts";
import { digestMismatch } from "../base/digest.ts";
import { Failure } from "../base/failure.ts";
import { objectsAt, textAt, tryParseJson, valueAt } from "../base/json.ts";
import { formatBytes, limitExceeded, readAtMost, slices } from "../base/limits.ts";
import { headerOf } from "../net/errors.ts";
import { type BlobContent, followLink, type HttpResponse } from "../net/transport.ts";
import { MANIFEST_TYPES, readRawManifest } from "./manifest.ts";
import { formatReference, isDigest, type Location, type RegistryLocation } from "./reference.ts";
import { registryError, unreachable } from "./registry-error.ts";
import type { RegistryHost, RegistryRequest } from "./registry-host.ts";
import {
  blobNotFound,
  type ManifestReceipt,
  nameBlob,
  nameVersion,
  type RawManifest,
  type Repository,
} from "./repository.ts";

// Accept every manifest type. Registries answer 404 for an existing manifest whose type is not listed.
const ACCEPT = { accept: MANIFEST_TYPES.join(", ") };

const MAX_PAGES = 1000;
const MAX_PAGE_BYTES = 16 * 1024 * 1024;
const UPLOAD_CHUNK_BYTES = 256 * 1024;

/** Called with the number of a blob's bytes that have been uploaded or downloaded so far. */
export type TransferListener = (transfer: { digest: string; size: number; done: number }) => void;

export interface RegistryOptions {
  limits: Limits;
  willPush?: boolean;
  onTransfer?: TransferListener | undefined;
}

/** A repository in a registry, accessed with the OCI distribution protocol. */
export class RegistryRepository implements Repository {
  readonly name: string;
  readonly location: RegistryLocation;
  readonly #host: RegistryHost;
  readonly #options: RegistryOptions;
  readonly #startedUploads: Promise<HttpResponse | undefined>[] = [];

  constructor({ host, repository }: RegistryLocation, connection: RegistryHost, options: RegistryOptions) {
    this.location = { kind: "registry", host, repository };
    this.name = formatReference(this.location);
    this.#host = connection;
    this.#options = options;
  }

  async resolve(version: string): Promise<string | undefined> {
    // Use HEAD, because registries with a pull rate limit count only the GET of a manifest.
    const response = await this.#send({ method: "HEAD", target: `manifests/${version}`, headers: ACCEPT });
    if (response.status === 429) throw await registryError(response, `read ${nameVersion(this, version)}`);
    await response.body.dump();
    if (response.status === 404) return undefined;
    const digest = Digest.safeParse(
      isDigest(version) ? version : headerOf(response.headers, "docker-content-digest"),
    );
    // Fall back to a GET: the digest header is optional, and only a GET has a body that explains an error.
    return response.status === 200 && digest.success
      ? digest.data
      : (await this.getManifest(version))?.digest;
  }

  async getManifest(version: string): Promise<RawManifest | undefined> {
    const response = await this.#send({ method: "GET", target: `manifests/${version}`, headers: ACCEPT });
    const subject = `the manifest of ${nameVersion(this, version)}`;
    if (!(await this.#found(response, subject))) return undefined;
    const bytes = await readAtMost(this.#stream(response), this.#options.limits.manifest);
    if (!bytes) throw limitExceeded(this.#options.limits, "manifest", subject);
    const manifest = readRawManifest(bytes);
    const expected = Digest.safeParse(
      isDigest(version) ? version : headerOf(response.headers, "docker-content-digest"),
    );
    if (expected.success && manifest.digest !== expected.data) {
      throw digestMismatch(subject, `its content has the digest ${manifest.digest}, not ${expected.data}`);
    }
    return manifest;
  }

  async putManifest(version: string, manifest: RawManifest): Promise<ManifestReceipt> {
    const response = await this.#send({
      method: "PUT",
      target: `manifests/${version}`,
      headers: { "content-type": manifest.mediaType },
      body: manifest.bytes,
    });
    const type = textAt(tryParseJson(manifest.bytes), "config", "mediaType");
    const remedy =
      type === MEDIA_TYPES.bundleConfig && [400, 415, 422].includes(response.status)
        ? `if it refuses the media type ${type}, push with --format image, which uses standard types`
        : undefined;
    await this.#expectSuccess(response, `write ${nameVersion(this, version)}`, remedy);
    return { isIndexed: "oci-subject" in response.headers };
  }

  async listReferrers(digest: string): Promise<Descriptor[] | undefined> {
    // Registries without the referrers API respond in many ways, some with an HTML page.
    const isAbsent = ({ status, headers }: HttpResponse): boolean =>
      status === 200
        ? !headerOf(headers, "content-type")?.includes("json")
        : [400, 401, 403, 404, 405, 406, 501].includes(status);
    const pages = await this.#readPages(
      `referrers/${digest}`,
      `the referrers of ${nameVersion(this, digest)}`,
      isAbsent,
    );
    return pages
      ?.flatMap((page) => objectsAt(page, "manifests"))
      .flatMap((entry) => Descriptor.safeParse(entry).data ?? []);
  }

  async hasBlob(digest: string): Promise<boolean> {
    const response = await this.#send({ method: "HEAD", target: `blobs/${digest}` });
    await response.body.dump();
    // Treat any other status as "missing". The upload then fails with a body that explains the error.
    return response.status === 200;
  }

  async *openBlob(descriptor: Descriptor): AsyncGenerator<Uint8Array> {
    const { digest } = descriptor;
    const response = await this.#send({ method: "GET", target: `blobs/${digest}` });
    if (!(await this.#found(response, nameBlob(this, digest)))) throw blobNotFound(this, digest);
    yield* this.#withProgress(descriptor, this.#stream(response));
  }

  expectBlob(): void {
    this.#startedUploads.push(this.#beginUpload().catch(() => undefined));
  }

  /** Uploads with one POST and one PUT. Chunked uploads are not used, because each registry limits them differently. */
  async putBlob(descriptor: Descriptor, content: BlobContent, alsoAt?: Location): Promise<void> {
    const action = `upload to ${this.name}`;
    const mounted =
      alsoAt?.kind === "registry" && alsoAt.host === this.location.host
        ? await this.#mount(descriptor, alsoAt)
        : undefined;
    const started = mounted ?? (await this.#startedUploads.shift()) ?? (await this.#beginUpload());
    await this.#expectSuccess(started, action, "some registries need the repository to be created first");
    if (mounted?.status === 201) return;

    const target = followLink(started, headerOf(started.headers, "location"));
    target.search += `${target.search ? "&" : ""}digest=${descriptor.digest}`;
    const headers = { "content-type": "application/octet-stream", "content-length": String(descriptor.size) };
    const body = (): AsyncIterable<Uint8Array> =>
      this.#withProgress(
        descriptor,
        typeof content === "function" ? content() : slices(content, UPLOAD_CHUNK_BYTES),
      );
    await this.#expectSuccess(await this.#send({ method: "PUT", target, headers, body }), action);
  }

  async listTags(): Promise<string[] | undefined> {
    const pages = await this.#readPages(
      "tags/list?n=1000",
      `the tags of ${this.name}`,
      ({ status }) => status === 404,
    );
    return (
      pages && [
        ...new Set(
          pages
            .flatMap((page) => valueAt(page, "tags") ?? [])
            .flatMap((tag) => Tag.safeParse(tag).data ?? []),
        ),
      ]
    );
  }

  #beginUpload(): Promise<HttpResponse> {
    return this.#send({ method: "POST", target: "blobs/uploads/" });
  }

  /**
   * Tries to mount a blob from another repository. Returns undefined if the registry refuses. Status 202 means that
   * the registry has started a normal upload instead.
   */
  async #mount({ digest }: Descriptor, { repository }: RegistryLocation): Promise<HttpResponse | undefined> {
    const target = `blobs/uploads/?mount=${digest}&from=${repository}`;
    const response = await this.#send({
      method: "POST",
      target,
      scopes: [`repository:${repository}:pull`],
    }).catch(() => undefined);
    if (response?.status === 201 || response?.status === 202) return response;
    await response?.body.dump();
    return undefined;
  }

  /**
   * Reads all pages by following Link headers. Returns undefined if the first page is not found. Throws at the page
   * or size limit, so a list is never silently incomplete.
   */
  async #readPages(
    first: string,
    subject: string,
    isAbsent: (response: HttpResponse) => boolean,
  ): Promise<unknown[] | undefined> {
    const pages: unknown[] = [];
    let remainingBytes = MAX_PAGE_BYTES;
    for (let target: string | URL = first; pages.length < MAX_PAGES;) {
      const response = await this.#send({ method: "GET", target });
      if (pages.length === 0 && isAbsent(response)) return response.body.dump().then(() => undefined);
      if (response.status !== 200) throw await registryError(response, `read ${subject}`);
      const bytes = await readAtMost(this.#stream(response), remainingBytes);
      if (!bytes) break;
      remainingBytes -= bytes.length;
      const page = tryParseJson(bytes);
      if (page === undefined)
        throw new Failure("RegistryError", `cannot read ${subject}: the answer is not JSON`);
      pages.push(page);
      const next = /<([^>]*)>[^,<]*\brel="?next\b/.exec(headerOf(response.headers, "link") ?? "")?.[1];
      if (!next) return pages;
      target = followLink(response, next);
    }
    throw new Failure(
      "LimitExceeded",
      `${subject} fill more than ${MAX_PAGES} pages or ${formatBytes(MAX_PAGE_BYTES)}; name an exact tag, or remove old ones`,
    );
  }

  #send({ target, scopes = [], ...request }: RegistryRequest): Promise<HttpResponse> {
    const { repository } = this.location;
    const writes = request.method === "POST" || request.method === "PUT" || this.#options.willPush;
    return this.#host.send({
      ...request,
      target: typeof target === "string" ? `/v2/${repository}/${target}` : target,
      scopes: [`repository:${repository}:${writes ? "pull,push" : "pull"}`, ...scopes],
    });
  }

  async *#withProgress(
    { digest, size }: Descriptor,
    source: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  ): AsyncGenerator<Uint8Array> {
    let done = 0;
    for await (const chunk of source) {
      yield chunk;
      done += chunk.length;
      this.#options.onTransfer?.({ digest, size, done });
    }
  }

  async #found(response: HttpResponse, subject: string): Promise<boolean> {
    if (response.status === 200) return true;
    if (response.status !== 404) throw await registryError(response, `read ${subject}`);
    await response.body.dump();
    return false;
  }

  async #expectSuccess(response: HttpResponse, action: string, remedy?: string): Promise<void> {
    if (response.status < 200 || response.status > 299) throw await registryError(response, action, remedy);
    await response.body.dump();
  }

  async *#stream(response: HttpResponse): AsyncGenerator<Uint8Array> {
    try {
      yield* response.body as AsyncIterable<Uint8Array>;
    } catch (error) {
      throw unreachable(this.location.host, error);
    }
  }
}
