import { BUNDLE } from "../../schemas/api/bundle.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { isJsonObject, type JsonObject } from "../../schemas/json.ts";
import { describeIssues } from "../base/failure.ts";
import { textAt } from "../base/json.ts";
import { type Conversion, plainMetadata } from "./conversion.ts";

/**
 * A Bundle has the same fields as an OCIRepository, so this function mostly validates. A source is not converted if
 * the Bundle could not give the same guarantees.
 */
export function convertOciRepository(source: KubeObject): Conversion {
  const spec: JsonObject = isJsonObject(source.spec) ? source.spec : {};
  if (textAt(spec, "verify", "provider") === "notation")
    return {
      resources: [],
      notes: [
        "the OCIRepository is not converted: Notation signatures cannot be verified; sign with cosign, or remove spec.verify",
      ],
    };
  const { error } = BUNDLE.spec.safeParse(spec);
  if (error)
    return { resources: [], notes: [`the OCIRepository is not converted: ${describeIssues(error)}`] };
  const notes = [
    ...((textAt(spec, "provider") ?? "generic") === "generic"
      ? []
      : [
          "spec.provider works only if the controller runs with --cloud-identity-namespace and has its own cloud identity",
        ]),
    `before you delete the OCIRepository, point its consumers at the ExternalArtifact ${source.metadata.name}`,
  ];
  return {
    resources: [{ apiVersion: BUNDLE.apiVersion, kind: BUNDLE.kind, metadata: plainMetadata(source), spec }],
    notes,
  };
}
