import * as z from "zod";

const text = (description: string): z.ZodOptional<z.ZodString> =>
  z.string().max(1024).optional().describe(description);

/** As in a kustomization. */
export const PatchTarget = z.strictObject({
  group: text("A regular expression for the whole API group."),
  version: text("The same, for the version."),
  kind: text("The same, for the kind."),
  name: text("The same, for the name."),
  namespace: text("The same, for the namespace as the manifest gives it."),
  labelSelector: text("As kubectl's `--selector`."),
  annotationSelector: text("The same, over annotations."),
});
export type PatchTarget = z.infer<typeof PatchTarget>;

export const Patch = z.strictObject({
  patch: z
    .string()
    .min(1)
    .max(262_144)
    .describe("YAML: a strategic merge patch, or a JSON Patch. Variables work in it."),
  target: PatchTarget.optional().describe(
    "What to patch. Without it, the object that the patch itself names.",
  ),
});
export type Patch = z.infer<typeof Patch>;
