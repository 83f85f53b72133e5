// Loads what 4ecb465 stored into running servers. scripts/record-release-fixtures.ts made the recording.
//
// Every object keeps its name, namespace, content, status and managedFields. Only these values are mapped:
// - The registry's address in each Bundle, and the kubeconfigs, which were not recorded.
// - Each UID, wherever it appears, because an API server assigns its own.
// - Each generation, which starts at 1 again, and the status fields that refer to it.
// - The fingerprints in the inventories, because they are hashes of the UID and the generation.
// A `wants-` annotation is also a hash of the UID. It stays as recorded, since the owners of the shared object agree.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect } from "vitest";
import { parse } from "yaml";
import { secret } from "../../support/objects.ts";
import { kubeconfigOf } from "../../support/tenant.ts";

const read = (name) => readFileSync(new URL(`fixtures/${name}`, import.meta.url), "utf8");

export const NAMESPACE = "released";
export const scenario = parse(read("scenario.yaml"));
export const recording = JSON.parse(read("4ecb465.json"));

export function sha256(content) {
  return `sha256:${createHash("sha256").update(content).digest("hex")}`;
}

export async function loadRecording(fleet) {
  const kubeconfig = { value: kubeconfigOf(fleet.workload, "applier") };
  await Promise.all([
    ...recording.artifacts.map((artifact) => upload(fleet.registry, artifact)),
    ...Object.keys(scenario.clusters).map((name) => fleet.put(secret(`${name}-kubeconfig`, kubeconfig))),
    loadManagement(fleet),
    loadTarget(fleet),
  ]);
}

async function upload(registry, { name, tag, manifest, blobs }) {
  const repository = `http://${registry}/v2/${NAMESPACE}/${name}`;
  const put = async (url, body, type) =>
    expect((await fetch(url, { method: "PUT", body, headers: { "content-type": type } })).status).toBe(201);
  for (const blob of blobs.map((text) => Buffer.from(text, "base64"))) {
    const { headers } = await fetch(`${repository}/blobs/uploads/`, { method: "POST" });
    await put(`${headers.get("location")}&digest=${sha256(blob)}`, blob, "application/octet-stream");
  }
  await put(`${repository}/manifests/${tag}`, manifest, JSON.parse(manifest).mediaType);
}

async function loadManagement({ management, registry }) {
  const replacements = new Map([["registry.invalid", registry]]);
  for (const object of recording.management) await create(management, object, replacements);
}

async function loadTarget({ workload }) {
  const replacements = new Map();
  const objects = new Map();
  for (const recorded of recording.target.filter(({ inventory }) => !inventory))
    objects.set(recorded.metadata.uid, { recorded, live: await create(workload, recorded, replacements) });

  for (const { inventory, ...object } of recording.target.filter(({ inventory }) => inventory)) {
    const [, namespace, instance] = object.metadata.name.split(".");
    const manager = `kubebundle/${namespace}/${instance}`;
    for (const { uid, fingerprint } of inventory.entries.filter((entry) => entry.fingerprint)) {
      const { recorded, live } = objects.get(uid);
      // This shows that the formula below is the one that the release used.
      expect(releasedFingerprint(recorded, manager)).toBe(fingerprint);
      replacements.set(fingerprint, releasedFingerprint(live, manager));
    }
    const packed = gzipSync(JSON.stringify(replaceAll(inventory, replacements))).toString("base64");
    await create(workload, { ...object, data: { "inventory.json.gz": packed } }, replacements);
  }
}

/** Creates one recorded object, and adds its new UID to the replacements. */
async function create(cluster, recorded, replacements) {
  const type = await cluster.typeOf(recorded);
  const { status, metadata, ...content } = replaceAll(recorded, replacements);
  const { uid, generation, managedFields, ...kept } = metadata;
  const created = await cluster.api.create(type, { ...content, metadata: kept });
  replacements.set(uid, created.metadata.uid);
  if (status) {
    const shifted = JSON.parse(JSON.stringify(replaceAll(status, replacements)), (key, value) =>
      key.endsWith("Generation") ? value - generation + created.metadata.generation : value,
    );
    await cluster.api.patch(type, kept, { status: shifted }, { subresource: "status" });
  }
  // The server has made this test the manager of every field, so the recorded managers are put back last.
  return managedFields ? cluster.api.patch(type, kept, { metadata: { managedFields } }) : created;
}

function replaceAll(value, replacements) {
  let text = JSON.stringify(value);
  for (const [recorded, current] of replacements) text = text.replaceAll(recorded, current);
  return JSON.parse(text);
}

/** The formula of 4ecb465. The product's own is not imported, so that a change to it fails the test. */
function releasedFingerprint({ metadata: { uid, generation, managedFields } }, manager) {
  const { time, fieldsV1 } = managedFields.find((entry) => entry.manager === manager);
  const sorted = (fields) =>
    Object.fromEntries(
      Object.keys(fields)
        .sort()
        .map((key) => [key, sorted(fields[key])]),
    );
  return sha256(JSON.stringify([uid, generation, time, sorted(fieldsV1)])).slice(7, 23);
}
