import { BUNDLE } from "../../schemas/api/bundle.ts";
import type { KubeObject } from "../../schemas/external/object.ts";
import { isJsonObject, type JsonObject } from "../../schemas/json.ts";
import { describeIssues } from "../base/failure.ts";
import { textAt } from "../base/json.ts";
import { type Conversion, plainMetadata } from "./conversion.ts";

/** A Bundle has an OCIRepository's fields, so this is mostly a check. One that cannot keep its guarantees is not converted. */
export function convertOciRepository(source: KubeObject): Conversion {
  const spec: JsonObject = isJsonObject(source.spec) ? source.spec : {};
  if (textAt(spec, "verify", "provider") === "notation")
    return {
      resources: [],
      notes: [
        "it is not converted: Notation's signatures cannot be verified; sign with cosign, or take spec.verify out",
      ],
    };
  const { error } = BUNDLE.spec.safeParse(spec);
  if (error) return { resources: [], notes: [`it is not converted: ${describeIssues(error)}`] };
  const notes = [
    ...((textAt(spec, "provider") ?? "generic") === "generic"
      ? []
      : ["spec.provider needs the controller's --cloud-identity-namespace, and its own cloud identity"]),
    `point its consumers at the ExternalArtifact ${source.metadata.name} before you delete it`,
  ];
  return {
    resources: [{ apiVersion: BUNDLE.apiVersion, kind: BUNDLE.kind, metadata: plainMetadata(source), spec }],
    notes,
  };
}
