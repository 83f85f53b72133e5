// The fields of a deployment that supply input for rendering: variables, Helm values, Secrets and image mirrors.

import * as z from "zod";
import { VariableName } from "../../stored/bundlefile.ts";
import { rule } from "../resource.ts";

const AnyValue = z
  .unknown()
  .refine((value) => value !== undefined && value !== null, "is required")
  .meta({ "x-kubernetes-preserve-unknown-fields": true });

export const NameWithBuiltIns = z
  .string()
  .max(253)
  .regex(
    /^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$/,
    "must be a lower-case DNS name, which may contain built-in variables",
  );

const SourceReference = z.strictObject({
  name: NameWithBuiltIns.describe(
    "The name of an object in the same namespace. The name may use built-in variables.",
  ),
});

export const Cel = z.string().min(1).max(4096);

export const Variables = z
  .array(
    z
      .strictObject({
        name: VariableName.describe("The variable's name."),
        value: AnyValue.optional().describe(
          "The value, as a string or in the variable's declared type. The value may use built-in variables. Set either `value` or `expression`.",
        ),
        expression: Cel.optional().describe(
          "A CEL expression that computes the value from the Cluster API objects `cluster`, `controlPlane` and `infrastructure`.",
        ),
      })
      .refine(
        ({ value, expression }) => (value === undefined) !== (expression === undefined),
        "set either value or expression",
      )
      // This is a oneOf and not a CEL rule, because the API server's CEL cannot see a field that has no type.
      .meta({ oneOf: [{ required: ["value"] }, { required: ["expression"] }] }),
  )
  .max(1000)
  .optional()
  .meta({
    description:
      "Values for the bundle's variables. They take precedence over `variablesFrom`, the built-in variables and the Bundlefile's defaults.",
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["name"],
  });

const ONE_SOURCE = rule<{ secretRef?: unknown; configMapRef?: unknown }>(
  "has(self.secretRef) != has(self.configMapRef)",
  "set either secretRef or configMapRef",
  (source) => !source.secretRef !== !source.configMapRef,
);

export const VariablesSource = z
  .strictObject({
    secretRef: SourceReference.optional().describe(
      "The Secret to read. Set either `secretRef` or `configMapRef`.",
    ),
    configMapRef: SourceReference.optional().describe("The ConfigMap to read."),
    optional: z
      .boolean()
      .optional()
      .describe("If true, this source is skipped when it does not exist. The default is false."),
  })
  .check(ONE_SOURCE);

const ValuesSource = z
  .strictObject({
    ...VariablesSource.shape,
    key: z
      .string()
      .min(1)
      .max(253)
      .optional()
      .describe("The key that contains the values file. The default is `values.yaml`."),
  })
  .check(ONE_SOURCE);

export const Helm = z
  .strictObject({
    releaseName: NameWithBuiltIns.optional().describe(
      "The Helm release name. The default is the deployment's `instance`.",
    ),
    values: z.looseObject({}).optional().meta({
      description:
        "Values for the chart. They take precedence over `valuesFrom`. Variables are replaced in both.",
      "x-kubernetes-preserve-unknown-fields": true,
    }),
    valuesFrom: z
      .array(ValuesSource)
      .max(16)
      .optional()
      .describe("ConfigMaps and Secrets that contain values files. Later entries override earlier entries."),
  })
  .optional()
  .describe(
    "Settings for a bundle that contains a Helm chart. The Helm release namespace is `defaultNamespace`.",
  );

export const SecretCopy = z.strictObject({
  from: NameWithBuiltIns.describe(
    "The name of the Secret to copy, in this namespace. The name may use built-in variables.",
  ),
  to: z
    .strictObject({
      namespace: NameWithBuiltIns.optional().describe(
        "The namespace of the copy. The default is `defaultNamespace`.",
      ),
      name: NameWithBuiltIns.optional().describe(
        "The name of the copy. The default is the name of the source Secret.",
      ),
    })
    .describe("Where the copy is created in the target cluster."),
});

const ImagePrefix = z
  .string()
  .max(256)
  .regex(
    /^([\w.:-]|\$\{\w+\})+(\/([\w.-]|\$\{\w+\})+)*\/?$/,
    "must be a registry host, optionally followed by a repository prefix",
  );
export const ImageMirror = z.strictObject({
  from: ImagePrefix.describe("The registry or repository prefix to replace, such as `quay.io`."),
  to: ImagePrefix.describe("The prefix to use instead, such as `mirror.site/quay`."),
});
