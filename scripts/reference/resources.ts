import { RESOURCES, toStructuralSchema } from "../../schemas/api/crd.ts";
import { API_VERSION } from "../../schemas/api/resource.ts";
import { isJsonObject, type JsonObject } from "../../schemas/json.ts";
import { textAt, toJson } from "../../src/base/json.ts";
import { code, page, table } from "./markdown.ts";

/** Their descriptions refer to the table that has these fields. */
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
    `All are namespaced, in ${code(API_VERSION)}. References stay inside the namespace.`,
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
