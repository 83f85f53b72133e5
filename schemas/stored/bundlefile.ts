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
    "Which placeholders are replaced. `declared` replaces only variables that are declared in the Bundlefile or given a value. `all` treats every placeholder as a variable, as clusterctl does.",
  );
export type Substitution = z.infer<typeof Substitution>;

export const VariableType = z.enum(["string", "integer", "number", "boolean", "array", "object"]);
export type VariableType = z.infer<typeof VariableType>;

/** The variables whose values come from the target cluster. */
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
  bundlefile: "The Bundlefile is malformed, or defines a part that has no files.",
  "incomplete-object": "A document has no apiVersion, kind or name, or its metadata is malformed.",
  variable: "A placeholder is malformed, or a value does not match its variable's type.",
  "duplicate-object":
    "An object is defined twice. This is only a warning if the definitions are in different parts.",
  build:
    "A chart or kustomization fails to build. This is only a warning if the cause is a missing value, or if helm or kustomize is not installed.",
  empty: "The bundle contains no objects, charts or kustomizations.",
  "empty-file":
    "Warning: a manifest file is empty, which often means that the command that generates it failed. If the file is meant to be empty, add a comment to it.",
  "duplicate-key": "Warning: a mapping has the same key twice. The last value is used.",
  "forgotten-placeholder": "Warning: a placeholder looks like a variable, but is not declared.",
  "unused-variable": "Warning: a variable is declared or given, and no manifest uses it.",
  "removed-api":
    "An object uses an API version that is removed in a Kubernetes version within the Bundlefile's `kubernetes` range. This is only a warning if there is no range.",
  "secret-file":
    "The bundle contains a `.env` file or a private key. This is only a warning for a key inside a manifest, or for a file named `NAME.env`.",
  "too-many-objects": "Warning: the bundle has more objects than the limit for one deployment.",
} as const;
export type LintRule = keyof typeof LINT_RULES;

/** The rules that a Bundlefile may ignore. The other rules report errors that also make rendering fail. */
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
  description: z.string().optional().describe("What the variable is for."),
  type: VariableType.optional().describe("The type of the variable's value. The default is `string`."),
  default: z
    .unknown()
    .optional()
    .describe(
      "The default value, which may use built-in variables. A variable without a default is required.",
    ),
});

const Part = z.strictObject({
  description: z.string().optional().describe("What the part contains."),
  path: z.string().min(1).describe("The part's folder or file, relative to the bundle's root."),
});

export const Bundlefile = z
  .strictObject({
    apiVersion: z
      .literal(API_VERSION)
      .optional()
      .describe("The version of the Bundlefile format. The default is the only supported value."),
    name: z.string().optional().describe("The add-on's name."),
    version: z.string().optional().describe("The add-on's own version, such as 3.31.4."),
    description: z.string().optional().describe("A short description of the add-on."),
    kubernetes: z
      .string()
      .optional()
      .describe('The range of Kubernetes versions that the add-on supports, such as ">=1.31 <1.35".'),
    substitution: Substitution.optional(),
    variables: z
      .record(VariableName, Variable.nullable())
      .optional()
      .describe("The bundle's variables, by name. Their placeholders in the manifests are replaced."),
    parts: z
      .record(PartName, Part)
      .optional()
      .describe("Named parts of the bundle, which a deployment can apply separately."),
    images: z
      .array(z.string())
      .optional()
      .describe("Container images that the add-on uses but that appear in no manifest."),
    lint: z
      .strictObject({ ignore: z.array(OptionalRule).describe("The lint rules to skip.") })
      .optional()
      .describe("Settings for `bundle lint`."),
  })
  .meta({
    title: BUNDLEFILE,
    description: "Describes a kubebundle bundle. The file is in the bundle's root folder.",
  });
export type Bundlefile = z.infer<typeof Bundlefile>;
