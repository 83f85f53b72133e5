// The API is defined once, as zod schemas in this folder. The controller and the commands validate specs with
// those schemas. This file converts them to CRDs, and `npm run generate` writes the reference pages from
// them.

import * as z from "zod";
import type { KubeObject } from "../external/object.ts";
import { isJsonObject, type JsonObject } from "../json.ts";
import { ANNOTATIONS, CLUSTERCTL_LABEL } from "./annotations.ts";
import { BUNDLE_DEPLOYMENT } from "./bundle-deployment.ts";
import { BUNDLE_SET } from "./bundle-set.ts";
import { BUNDLE } from "./bundle.ts";
import { celRulesOf, GROUP, type PrinterColumn, type ResourceDefinition, VERSION } from "./resource.ts";

export const RESOURCES: ResourceDefinition[] = [BUNDLE, BUNDLE_DEPLOYMENT, BUNDLE_SET];

/**
 * Increase this in each kubebundle version that adds a field, so that an older `bundle install` does not
 * remove the field.
 */
export const SCHEMA_NUMBER = 2;

export function schemaNumberOf({ metadata }: KubeObject): number {
  return Number(metadata.annotations?.[ANNOTATIONS.schema.key] ?? 1);
}

/**
 * Converts a zod schema to the structural schema that a CRD needs, which is stricter than zod's OpenAPI
 * output.
 */
export function toStructuralSchema(schema: z.ZodType): JsonObject {
  const converted = z.toJSONSchema(schema, {
    target: "openapi-3.0",
    io: "input",
    override({ zodSchema, jsonSchema }) {
      const rules = celRulesOf(zodSchema);
      const others = z.globalRegistry.get(zodSchema)?.["x-kubernetes-validations"] as unknown[] | undefined;
      if (rules.length > 0) jsonSchema["x-kubernetes-validations"] = [...rules, ...(others ?? [])];
    },
  });
  return makeStructural(converted as JsonObject);
}

function makeStructural(node: JsonObject): JsonObject {
  const { properties, additionalProperties, items, ...result } = node;
  if (isJsonObject(properties)) {
    result.properties = Object.fromEntries(
      Object.entries(properties).map(([name, child]) => [name, makeStructural(child as JsonObject)]),
    );
  } else if (isJsonObject(additionalProperties)) {
    result.additionalProperties = makeStructural(additionalProperties);
  }
  if (isJsonObject(items)) result.items = makeStructural(items);
  if (result["x-kubernetes-int-or-string"]) result.anyOf = [{ type: "integer" }, { type: "string" }];
  if (result.type === "integer") {
    result.format = "int64";
    if (result.minimum === Number.MIN_SAFE_INTEGER) delete result.minimum;
    if (result.maximum === Number.MAX_SAFE_INTEGER) delete result.maximum;
  }
  return result;
}

export function toCrd(resource: ResourceDefinition): KubeObject {
  const ready = '.status.conditions[?(@.type=="Ready")]';
  const columns: PrinterColumn[] = [
    ...resource.columns,
    { name: "Ready", jsonPath: `${ready}.status` },
    { name: "Status", jsonPath: `${ready}.message` },
  ];
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: {
      name: `${resource.plural}.${GROUP}`,
      // `clusterctl move` looks only at kinds whose CRD has this label.
      labels: { [CLUSTERCTL_LABEL]: "", [`${CLUSTERCTL_LABEL}/${resource.move}`]: "" },
      annotations: { [ANNOTATIONS.schema.key]: String(SCHEMA_NUMBER) },
    },
    spec: {
      group: GROUP,
      scope: "Namespaced",
      names: {
        kind: resource.kind,
        listKind: `${resource.kind}List`,
        plural: resource.plural,
        singular: resource.kind.toLowerCase(),
        shortNames: resource.shortNames,
        categories: ["kubebundle"],
      },
      versions: [
        {
          name: VERSION,
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: [
            ...columns.map(({ name, type = "string", jsonPath, wide }) => ({
              name,
              type,
              jsonPath,
              priority: wide ? 1 : 0,
            })),
            { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
          ],
          schema: {
            openAPIV3Schema: {
              type: "object",
              description: resource.description,
              required: ["spec"],
              properties: {
                apiVersion: { type: "string" },
                kind: { type: "string" },
                metadata: { type: "object" },
                spec: toStructuralSchema(resource.spec),
                // Without this default, kstatus reports a resource as healthy before any controller has seen
                // it.
                status: { ...toStructuralSchema(resource.status), default: { observedGeneration: -1 } },
              },
            },
          },
        },
      ],
    },
  };
}
