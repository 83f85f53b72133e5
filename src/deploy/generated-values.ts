import type { KubeObject } from "../../schemas/external/object.ts";
import type { GeneratedValues } from "../../schemas/stored/inventory.ts";
import type { ApplyContext } from "../apply/context.ts";
import { shortHash } from "../base/digest.ts";
import { Failure } from "../base/failure.ts";
import { toCanonicalJson, valueAt } from "../base/json.ts";
import { assignValues, fillSpans, type GeneratedField, readSpans } from "../render/helm/generated/detect.ts";

export interface GeneratedValuesInput {
  objects: KubeObject[];
  generated: GeneratedField[];
  /** Of the fields that must follow the chart's values. */
  hashKeys: string[];
  chart: { valuesDigest: string } | undefined;
  defaultNamespace: string | undefined;
  /** Another run of the chart, whose values no other cluster gets. */
  renderAgain: () => Promise<KubeObject[]>;
}

/**
 * The objects with this cluster's own values wherever the chart makes one up: those in the inventory, or else those
 * of the live objects, as `helm install` left them, or else new ones. `generated` is what the inventory is to store.
 */
export async function restoreGeneratedValues(
  context: Pick<ApplyContext, "api" | "discovery">,
  source: GeneratedValuesInput,
  stored: GeneratedValues | undefined,
): Promise<{ objects: KubeObject[]; secrets: string[]; generated: GeneratedValues | undefined }> {
  const { api, discovery } = context;
  const objects = [...source.objects];
  if (source.generated.length === 0) return { objects, secrets: [], generated: stored };
  const known = { ...stored };
  const isAdoption = Object.keys(known).length === 0;
  const chosen = new Map<string, string>();
  const offer = ({ spans }: GeneratedField, values: (string | undefined)[]): void => {
    for (const [index, { sample }] of spans.entries())
      if (!chosen.has(sample) && values[index] !== undefined) chosen.set(sample, values[index]);
  };
  const isOpen = ({ spans }: GeneratedField): boolean => spans.some(({ sample }) => !chosen.has(sample));
  let fresh: KubeObject[] | undefined;

  const settle = async (fields: GeneratedField[], suffix: string, readsLive: boolean): Promise<void> => {
    const modelOf = ({ objectIndex }: GeneratedField): KubeObject =>
      source.objects[objectIndex] as KubeObject;
    for (const field of fields) offer(field, assignValues(field, known[field.key + suffix] ?? []));
    for (const field of readsLive ? fields : []) {
      const { apiVersion, kind, metadata } = modelOf(field);
      const type = isOpen(field) ? await discovery.find(apiVersion, kind) : undefined;
      const namespace = metadata.namespace || source.defaultNamespace || "default";
      if (type)
        offer(
          field,
          readSpans(field, modelOf(field), await api.get(type, { namespace, name: metadata.name })),
        );
    }
    for (const field of fields) {
      if (isOpen(field))
        offer(
          field,
          readSpans(field, modelOf(field), (fresh ??= await source.renderAgain())[field.objectIndex]),
        );
      if (isOpen(field))
        throw new Failure(
          "InvalidManifest",
          `what the chart makes up in ${field.key} has no steady form; give it as a value`,
        );
      known[field.key + suffix] = field.spans.map(({ before, context, sample }) => ({
        before,
        context,
        value: chosen.get(sample) ?? "",
      }));
      objects[field.objectIndex] = fillSpans(
        field,
        objects[field.objectIndex] as KubeObject,
        field.spans.map(({ sample }) => chosen.get(sample) ?? ""),
      );
    }
  };
  const values = source.generated.filter(({ isChecksum }) => !isChecksum);
  const hashes = values.filter(({ key }) => source.hashKeys.includes(key));
  await settle(
    values.filter((field) => !hashes.includes(field)),
    "",
    true,
  );
  await settle(hashes, `@${source.chart?.valuesDigest ?? ""}`, isAdoption);
  const secrets = [...chosen.values()];
  // A checksum moves only when what it may cover does, so pods restart for a new setting and for nothing else.
  const checksums = source.generated.filter(({ isChecksum }) => isChecksum);
  const pods = toCanonicalJson(
    checksums.map(({ objectIndex }) => valueAt(objects[objectIndex], "spec", "template", "spec")),
  );
  const generating = new Set(values.map(({ objectIndex }) => objectIndex));
  const covered = objects.filter(
    ({ kind, metadata }, index) =>
      ["Secret", "ConfigMap"].includes(kind) &&
      (generating.has(index) || pods.includes(`"${metadata.name}"`)),
  );
  await settle(
    checksums,
    `@${shortHash(toCanonicalJson(covered.map(({ data, stringData, binaryData }) => [data, stringData, binaryData])))}`,
    isAdoption,
  );
  return { objects, secrets, generated: known };
}
