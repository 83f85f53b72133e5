import { RESOURCES, toStructuralSchema } from "../../schemas/api/crd.ts";
import { API_VERSION } from "../../schemas/api/resource.ts";
import { isJsonObject, type JsonObject } from "../../schemas/json.ts";
import { textAt, toJson } from "../../src/base/json.ts";
import { code, page, table } from "./markdown.ts";

/**
 * The fields under these paths are not listed, because their descriptions refer to the BundleDeployment's
 * table.
 */
const SAME_AS_DEPLOYMENT = ["spec.template.spec", "spec.overrides[].spec"];

export function resourcesPage(): string {
  const sections = RESOURCES.flatMap(({ kind, description, shortNames, spec, status }) => [
    `## ${kind}`,
    `${description} Short name: ${shortNames.map(code).join(", ")}.`,
    table(
      ["Field", "Type", "Default", "Meaning"],
      [...fieldRows("spec", toStructuralSchema(spec)), ...fieldRows("status", toStructuralSchema(status))],
    ),
  ]);
  return page(
    "Resources",
    `All kinds are namespaced, and have the API version ${code(API_VERSION)}. A resource can refer only to objects in its own namespace.`,
    ...sections,
  );
}

function fieldRows(path: string, node: JsonObject): string[][] {
  if (SAME_AS_DEPLOYMENT.includes(path)) return [];
  if (isJsonObject(node.items)) return path === "status.conditions" ? [] : fieldRows(`${path}[]`, node.items);
  const required = Array.isArray(node.required) && path.startsWith("spec") ? node.required : [];
  return Object.entries(isJsonObject(node.properties) ? node.properties : {}).flatMap(([name, value]) => {
    const field = value as JsonObject;
    const type = Array.isArray(field.enum)
      ? field.enum.map((choice) => code(choice as string)).join(", ")
      : (textAt(field, "type") ?? "any");
    const fallback =
      field.default === undefined ? "" : code(textAt(field, "default") ?? toJson(field.default));
    const row = [
      code(`${path}.${name}`),
      type,
      required.includes(name) ? "required" : fallback,
      textAt(field, "description") ?? "",
    ];
    return [row, ...fieldRows(`${path}.${name}`, field)];
  });
}
