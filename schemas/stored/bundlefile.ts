import * as z from "zod";
import { API_VERSION } from "../api/resource.ts";

export const BUNDLEFILE = "Bundlefile";

export const VariableName = z
  .string()
  .max(253)
  .regex(/^[A-Za-z0-9_]+$/, "must be letters, digits and '_'");
export const PartName = z
  .string()
  .max(63)
  .regex(/^[A-Za-z0-9][A-Za-z0-9._-]*$/, "must be letters, digits, '.', '_' and '-'");

export const Substitution = z
  .enum(["declared", "all"])
  .describe(
    "`declared` replaces only declared or given names. `all` takes every placeholder for a variable, as clusterctl does.",
  );
export type Substitution = z.infer<typeof Substitution>;

export const VariableType = z.enum(["string", "integer", "number", "boolean", "array", "object"]);
export type VariableType = z.infer<typeof VariableType>;

/** Names whose values come from the target cluster. */
export const BUILT_IN_VARIABLES = [
  ...["CLUSTER_NAME", "CLUSTER_NAMESPACE", "KUBERNETES_VERSION"],
  ...["POD_CIDR", "POD_CIDRS", "POD_CIDRS_V4", "POD_CIDRS_V6"],
  ...["SERVICE_CIDR", "SERVICE_CIDRS", "SERVICE_CIDRS_V4", "SERVICE_CIDRS_V6"],
  ...["SERVICE_DOMAIN", "CONTROL_PLANE_HOST", "CONTROL_PLANE_PORT"],
];

/** Every rule of `bundle lint`. */
export const LINT_RULES = {
  encoding: "A manifest is neither UTF-8 nor UTF-16.",
  syntax: "A manifest is not valid YAML or JSON.",
  bundlefile: "The Bundlefile is malformed, or names a part that has no files.",
  "incomplete-object": "A document lacks apiVersion, kind or a name, or its metadata is malformed.",
  variable: "A placeholder is malformed, or a value does not fit its variable's type.",
  "duplicate-object": "One object is defined twice. In two different parts it is a warning.",
  build: "A chart or kustomization does not build. It is a warning if a value or the program is missing.",
  empty: "The bundle holds no objects, charts or kustomizations.",
  "empty-file":
    "Warning: a manifest file is empty, as when the command that should have written it failed. A comment in it is enough.",
  "duplicate-key": "Warning: a mapping has a key twice, and the last one wins.",
  "forgotten-placeholder": "Warning: a placeholder looks like a variable, but is not declared.",
  "unused-variable": "Warning: a variable is declared or given, and no manifest uses it.",
  "removed-api": "An API version is gone within the `kubernetes` range. With no range it is a warning.",
  "secret-file":
    "A `.env` file or a private key is about to ship. A key inside a manifest, or a `NAME.env`, is a warning.",
  "too-many-objects": "Warning: there are more objects than one deployment may have.",
} as const;
export type LintRule = keyof typeof LINT_RULES;

/** The others stop a bundle from being rendered, so passing over them would only delay the error. */
const OptionalRule = z.enum([
  "duplicate-object",
  "duplicate-key",
  "empty-file",
  "forgotten-placeholder",
  "unused-variable",
  "removed-api",
  "secret-file",
  "too-many-objects",
]);

const Variable = z.strictObject({
  description: z.string().optional(),
  type: VariableType.optional().describe("The default is string."),
  default: z
    .unknown()
    .optional()
    .describe("Without one the variable is required. It may use built-in variables."),
});

const Part = z.strictObject({
  description: z.string().optional(),
  path: z.string().min(1).describe("A folder or file, from the bundle's root."),
});

export const Bundlefile = z
  .strictObject({
    apiVersion: z
      .literal(API_VERSION)
      .optional()
      .describe("The format of this file. This one is the default."),
    name: z.string().optional(),
    version: z.string().optional().describe("The add-on's own version, such as 3.31.4."),
    description: z.string().optional(),
    kubernetes: z
      .string()
      .optional()
      .describe('The Kubernetes versions that it is fit for, such as ">=1.31 <1.35".'),
    substitution: Substitution.optional(),
    variables: z
      .record(VariableName, Variable.nullable())
      .optional()
      .describe("The placeholders that are replaced."),
    parts: z.record(PartName, Part).optional().describe("Pieces that a deployment may take singly."),
    images: z.array(z.string()).optional().describe("Container images that it uses and no manifest names."),
    lint: z
      .strictObject({ ignore: z.array(OptionalRule).describe("Rules that lint passes over.") })
      .optional(),
  })
  .meta({ title: BUNDLEFILE, description: "Describes a kubebundle bundle. It lies at the bundle's root." });
export type Bundlefile = z.infer<typeof Bundlefile>;
