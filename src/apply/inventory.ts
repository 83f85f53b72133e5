import { gunzipSync, gzipSync } from "node:zlib";
import { groupOf, idKey, type KubeObject, type ObjectId } from "../../schemas/external/object.ts";
import { compareText } from "../../schemas/file-tree.ts";
import {
  INVENTORY_SECRET_KEY,
  INVENTORY_SECRET_TYPE,
  INVENTORY_VERSION,
  InventoryDocument,
  type InventoryEntry,
} from "../../schemas/stored/inventory.ts";
import { Failure } from "../base/failure.ts";
import { numberAt, toCanonicalJson, tryParseJson } from "../base/json.ts";
import { abortsReconcile } from "../kube/api-error.ts";
import type { KubeApi } from "../kube/client.ts";
import { SECRET, secretValue } from "../kube/resource-types.ts";
import type { Owner } from "./ownership/owner.ts";

const MAX_DOCUMENT_BYTES = 64 * 1024 * 1024;

export function entryId({ apiVersion, kind, namespace, name }: InventoryEntry): ObjectId {
  return { group: groupOf(apiVersion), kind, namespace, name };
}

/** The fields of the inventory besides its entries. `holder` is undefined until the instance is first applied. */
export type InventoryState = Partial<Omit<InventoryDocument, "version" | "entries" | "controlled">>;

/** The fields that record who applied the content, and when. */
export type InventoryWriter = Pick<InventoryState, "holder" | "writtenAt" | "keepsStale">;

export interface InventoryView {
  readonly state: Readonly<InventoryState>;
  readonly entries: InventoryEntry[];
  get(id: ObjectId): InventoryEntry | undefined;
}

export interface InventoryChange {
  state: InventoryState;
  /** The entries to add or replace. */
  entries: InventoryEntry[];
}

/**
 * Lists the objects that a deployment may have created in its target, and is stored in a Secret there. Changes stay in
 * memory until `save`.
 */
export class Inventory implements InventoryView {
  /** Whether a controller, and not a command, made the last change. */
  readonly wasControlled: boolean;
  readonly #api: KubeApi;
  readonly #owner: Owner;
  readonly #isController: boolean;
  readonly #entries = new Map<string, InventoryEntry>();
  #state: InventoryState;
  #secret: KubeObject | undefined;
  #saved: string | undefined;
  #saving = Promise.resolve();

  private constructor(api: KubeApi, owner: Owner, isController: boolean, secret: KubeObject | undefined) {
    const {
      version,
      entries = [],
      controlled,
      ...state
    }: Partial<InventoryDocument> = secret ? decode(secret) : {};
    this.#api = api;
    this.#owner = owner;
    this.#isController = isController;
    this.#secret = secret;
    this.#state = state;
    this.wasControlled = controlled ?? false;
    for (const entry of entries) this.set(entry);
    this.#saved = secret && this.#serialise();
  }

  /**
   * `isController` is saved only together with another change, so a controller takes over from a command without a
   * write.
   */
  static async load(api: KubeApi, owner: Owner, { isController = false } = {}): Promise<Inventory> {
    return new Inventory(
      api,
      owner,
      isController,
      await withInventoryError("read", owner, api.get(SECRET, owner.inventory)),
    );
  }

  get state(): Readonly<InventoryState> {
    return this.#state;
  }

  update(fields: InventoryState): void {
    this.#state = { ...this.#state, ...fields };
  }

  change({ state, entries }: InventoryChange): void {
    this.update(state);
    for (const entry of entries) this.set(entry);
  }

  get entries(): InventoryEntry[] {
    return [...this.#entries.values()];
  }

  get(id: ObjectId): InventoryEntry | undefined {
    return this.#entries.get(idKey(id));
  }

  set(entry: InventoryEntry): void {
    this.#entries.set(idKey(entryId(entry)), entry);
  }

  drop(id: ObjectId): void {
    this.#entries.delete(idKey(id));
  }

  /** Writes the Secret if something has changed. Fails if another process has written it since it was read. */
  save(): Promise<void> {
    // Writes are serialised, because objects are applied in parallel and each write needs the latest resourceVersion.
    const write = (): Promise<void> => this.#write();
    this.#saving = this.#saving.then(write, write);
    return this.#saving;
  }

  async #write(): Promise<void> {
    const text = this.#serialise();
    if (text === this.#saved) return;
    const secret: KubeObject = {
      apiVersion: SECRET.apiVersion,
      kind: SECRET.kind,
      metadata: this.#secret?.metadata ?? this.#owner.inventory,
      type: INVENTORY_SECRET_TYPE,
      data: {
        [INVENTORY_SECRET_KEY]: gzipSync(this.#serialise(this.#isController || undefined)).toString("base64"),
      },
    };
    const write = this.#secret ? this.#api.replace(SECRET, secret) : this.#api.create(SECRET, secret);
    this.#secret = await withInventoryError("write", this.#owner, write);
    this.#saved = text;
  }

  async remove(): Promise<void> {
    if (this.#secret) await withInventoryError("delete", this.#owner, this.#api.delete(SECRET, this.#secret));
  }

  #serialise(controlled?: true): string {
    const entries = [...this.#entries]
      .sort(([left], [right]) => compareText(left, right))
      .map(([, entry]) => entry);
    const document: InventoryDocument = {
      version: INVENTORY_VERSION,
      ...this.#state,
      holder: this.#state.holder ?? "",
      controlled,
      entries,
    };
    return toCanonicalJson(document);
  }
}

function decode(secret: KubeObject): InventoryDocument {
  let body: unknown;
  try {
    body = tryParseJson(
      gunzipSync(secretValue(secret, INVENTORY_SECRET_KEY) ?? "", { maxOutputLength: MAX_DOCUMENT_BYTES }),
    );
  } catch {
    body = undefined;
  }
  const parsed = InventoryDocument.safeParse(body);
  if (parsed.success) return parsed.data;
  const version = numberAt(body, "version") ?? 0;
  const problem =
    version > INVENTORY_VERSION
      ? `has format version ${version}, which a newer kubebundle version wrote; upgrade kubebundle`
      : "is damaged; restore it, or delete it to start a new inventory, in which case old objects that were not pruned yet stay in the cluster";
  const { namespace = "", name } = secret.metadata;
  throw new Failure(
    "InventoryUnreadable",
    `the inventory Secret ${namespace}/${name} in the target ${problem}`,
  );
}

async function withInventoryError<T>(verb: string, { inventory }: Owner, request: Promise<T>): Promise<T> {
  try {
    return await request;
  } catch (error) {
    if (abortsReconcile(error) || !(error instanceof Failure)) throw error;
    const subject = `the inventory Secret ${inventory.namespace}/${inventory.name} in the target`;
    throw new Failure("ClusterError", `cannot ${verb} ${subject}: ${error.message}`, { cause: error });
  }
}
