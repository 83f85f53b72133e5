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
  /** The keys of the fields that hash a password from the chart's values. They are generated again when those change. */
  hashKeys: string[];
  chart: { valuesDigest: string } | undefined;
  defaultNamespace: string | undefined;
  /** Renders the chart again, to get generated values that no other cluster has. */
  renderAgain: () => Promise<KubeObject[]>;
}

/**
 * Returns the objects with this cluster's own value wherever the chart generates one. A value comes from the inventory,
 * or else from the live object as `helm install` left it, or else from a new rendering. The inventory must store
 * `generated`.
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
  const fillMissing = ({ spans }: GeneratedField, values: (string | undefined)[]): void => {
    for (const [index, { sample }] of spans.entries())
      if (!chosen.has(sample) && values[index] !== undefined) chosen.set(sample, values[index]);
  };
  const isUnresolved = ({ spans }: GeneratedField): boolean =>
    spans.some(({ sample }) => !chosen.has(sample));
  let fresh: KubeObject[] | undefined;

  const resolveFields = async (
    fields: GeneratedField[],
    suffix: string,
    readsLive: boolean,
  ): Promise<void> => {
    const renderedObjectOf = ({ objectIndex }: GeneratedField): KubeObject =>
      source.objects[objectIndex] as KubeObject;
    for (const field of fields) fillMissing(field, assignValues(field, known[field.key + suffix] ?? []));
    for (const field of readsLive ? fields : []) {
      const { apiVersion, kind, metadata } = renderedObjectOf(field);
      const type = isUnresolved(field) ? await discovery.find(apiVersion, kind) : undefined;
      const namespace = metadata.namespace || source.defaultNamespace || "default";
      if (type)
        fillMissing(
          field,
          readSpans(field, renderedObjectOf(field), await api.get(type, { namespace, name: metadata.name })),
        );
    }
    for (const field of fields) {
      if (isUnresolved(field)) {
        fresh ??= await source.renderAgain();
        fillMissing(field, readSpans(field, renderedObjectOf(field), fresh[field.objectIndex]));
      }
      if (isUnresolved(field))
        throw new Failure(
          "InvalidManifest",
          `the chart generates a random value in ${field.key} that cannot be preserved; set it in spec.helm.values or with --values`,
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
  await resolveFields(
    values.filter((field) => !hashes.includes(field)),
    "",
    true,
  );
  await resolveFields(hashes, `@${source.chart?.valuesDigest ?? ""}`, isAdoption);
  const secrets = [...chosen.values()];
  // A checksum changes only when the Secrets and ConfigMaps that it may cover change, so pods restart only for new
  // settings.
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
  await resolveFields(
    checksums,
    `@${shortHash(toCanonicalJson(covered.map(({ data, stringData, binaryData }) => [data, stringData, binaryData])))}`,
    isAdoption,
  );
  return { objects, secrets, generated: known };
}
