import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import * as z from "zod";

/**
 * Lists what a checkout makes public, one fact on each line and without any description.
 * The caller imports the values, since their files differ between releases.
 */
export function listSurface({ root, program, modules, stored, reasons, lintRules, annotations, limits }) {
  const generated = (name) => readFileSync(join(root, "schemas/generated", name), "utf8");
  const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  return {
    commands: listCommand(program, "bundle"),
    "config keys": listSchema(JSON.parse(generated("controller-config.schema.json")), "config"),
    "Bundlefile keys": listSchema(JSON.parse(generated("bundlefile.schema.json")), "Bundlefile"),
    "resource fields": parseAllDocuments(generated("crds.yaml")).flatMap((crd) => listCrd(crd.toJS())),
    "stored keys": Object.entries(stored).flatMap(([name, schema]) =>
      listSchema(z.toJSONSchema(schema, { io: "input" }), name),
    ),
    reasons: Object.keys(reasons),
    "lint rules": Object.keys(lintRules),
    annotations: Object.values(annotations).map(({ key }) => key),
    limits: Object.entries(limits).map(([name, value]) => `${name} defaults to ${value}`),
    exports: [
      ...Object.entries(modules).flatMap(([name, module]) =>
        Object.keys(module).map((key) => `${name} ${key}`),
      ),
      ...Object.entries(manifest.bin).map(([name, path]) => `bin ${name} ${path}`),
    ],
  };
}

/** Returns the product's source code, for the names that no table lists. */
export function readSource(root) {
  return ["schemas", "src", "controller", "cli"]
    .flatMap((folder) =>
      readdirSync(join(root, folder), { recursive: true }).map((path) => join(folder, path)),
    )
    .filter((path) => path.endsWith(".ts"))
    .map((path) => readFileSync(join(root, path), "utf8"))
    .join("\n");
}

function listCommand(command, path) {
  const listValue = (subject, { argChoices = [], defaultValue }) => [
    subject,
    ...argChoices.map((choice) => `${subject} = ${choice}`),
    // The defaults of --limit are listed under "limits".
    ...(defaultValue === undefined || typeof defaultValue === "object"
      ? []
      : [`${subject} defaults to ${defaultValue}`]),
  ];
  return [
    path,
    ...command.registeredArguments.flatMap((argument, index) =>
      listValue(
        `${path} ${argument.required ? `<${index}>` : `[${index}]`}${argument.variadic ? "..." : ""}`,
        argument,
      ),
    ),
    ...command.options.flatMap((option) => {
      const names = [option.short, option.long].filter(Boolean).join(",");
      return listValue(`${path} ${names}${option.required ? " <>" : option.optional ? " []" : ""}`, option);
    }),
    ...command.commands.flatMap((child) => listCommand(child, `${path} ${child.name()}`)),
  ];
}

function listCrd({ metadata, spec: { names, scope, versions } }) {
  return [
    ...[metadata.name, scope, ...names.shortNames, ...names.categories].map(
      (name) => `${names.kind} is ${name}`,
    ),
    ...Object.keys(metadata.labels).map((label) => `${names.kind} has the label ${label}`),
    ...versions.flatMap(({ name, schema, additionalPrinterColumns }) => [
      `${names.kind} has the version ${name}`,
      ...additionalPrinterColumns.map((column) => `${names.kind} has the column ${column.name}`),
      ...listSchema(schema.openAPIV3Schema, names.kind),
    ]),
  ];
}

/** An optional field is marked with `?`, so that a field that becomes required counts as a change. */
function listSchema(schema, path, isOptional = false) {
  const { type = "any", properties = {}, required = [], items, additionalProperties, anyOf = [] } = schema;
  const values = schema.enum ?? ("const" in schema ? [schema.const] : []);
  return [
    `${path}${isOptional ? "?" : ""}: ${type}`,
    ...values.map((value) => `${path} = ${value}`),
    ...("default" in schema ? [`${path} defaults to ${JSON.stringify(schema.default)}`] : []),
    ...Object.entries(properties).flatMap(([key, field]) =>
      listSchema(field, `${path}.${key}`, !required.includes(key)),
    ),
    ...(items ? listSchema(items, `${path}[]`) : []),
    ...(additionalProperties?.type ? listSchema(additionalProperties, `${path}.*`) : []),
    ...anyOf.flatMap((choice) => listSchema(choice, path)),
  ];
}
