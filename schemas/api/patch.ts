import * as z from "zod";

const text = (description: string): z.ZodOptional<z.ZodString> =>
  z.string().max(1024).optional().describe(description);

/** Selects objects, like the `target` of a patch in a kustomization. */
export const PatchTarget = z.strictObject({
  group: text("A regular expression that must match the whole API group."),
  version: text("A regular expression that must match the whole API version, without the group."),
  kind: text("A regular expression that must match the whole kind."),
  name: text("A regular expression that must match the whole name."),
  namespace: text(
    "A regular expression that must match the whole namespace, as it is written in the manifest.",
  ),
  labelSelector: text("A label selector, in the syntax of kubectl's `--selector`."),
  annotationSelector: text("A selector for annotations, in the same syntax as `labelSelector`."),
});
export type PatchTarget = z.infer<typeof PatchTarget>;

export const Patch = z.strictObject({
  patch: z
    .string()
    .min(1)
    .max(262_144)
    .describe("A strategic merge patch or a JSON Patch, written as YAML. The patch may use variables."),
  target: PatchTarget.optional().describe(
    "Selects the objects to patch. The default is the object that the patch itself names.",
  ),
});
export type Patch = z.infer<typeof Patch>;
