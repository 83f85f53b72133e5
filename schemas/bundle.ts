import { z } from "zod";
import { Duration } from "./duration.ts";
import { Digest, Tag } from "./oci.ts";
import {
  API_VERSION,
  CommonSpec,
  CommonStatus,
  type Resource,
  type ResourceDefinition,
  Timestamp,
} from "./resource.ts";

export const BundleSpec = CommonSpec.extend({
  url: z
    .string()
    .max(2048)
    .regex(/^(oci:\/\/|oci-layout:)./, "must start with oci://, or in a file with oci-layout:")
    .meta({
      description: "The repository, as `oci://host/repo`, with no tag or digest.",
      "x-kubernetes-validations": [
        {
          rule: "self.matches('^oci://[^/@ ]+/[^:@ ]+$')",
          message: "must be oci://host/repo; a tag or digest belongs in spec.ref",
        },
      ],
    }),
  ref: z
    .strictObject({
      digest: Digest.optional().describe("A manifest digest. It wins over the other fields."),
      tag: Tag.optional().describe("A tag, followed as it moves."),
    })
    .optional()
    .describe("What to pull. The default is the tag `latest`."),
  interval: Duration.default("5m").describe("How often the registry is asked for a change."),
  insecure: z.boolean().optional().describe("Speaks plain HTTP to the registry."),
});
export type BundleSpec = z.infer<typeof BundleSpec>;

export const Artifact = z.object({
  url: z.string().describe("Where the tar.gz is served."),
  path: z.string().describe("The URL's path, without its first slash."),
  digest: z.string().describe("The digest of the served bytes."),
  revision: z.string().describe("`TAG@MANIFEST_DIGEST`, or the digest alone when one was asked for."),
  size: z.int().describe("The size of the served file, in bytes."),
  lastUpdateTime: Timestamp.describe("When this revision was first served."),
  metadata: z.record(z.string(), z.string()).optional().describe("The OCI manifest's annotations."),
});
export type Artifact = z.infer<typeof Artifact>;

export const BundleStatus = CommonStatus.extend({
  artifact: Artifact.optional().describe("The last good artifact. A failure leaves it in service."),
});
export type BundleStatus = z.infer<typeof BundleStatus>;

export type Bundle = Resource<BundleSpec, BundleStatus>;

export const BUNDLE: ResourceDefinition<BundleSpec> = {
  apiVersion: API_VERSION,
  kind: "Bundle",
  plural: "bundles",
  namespaced: true,
  shortNames: ["bdl"],
  description: "An OCI artifact that is pulled, checked, unpacked and served over HTTP as a tar.gz.",
  spec: BundleSpec,
  status: BundleStatus,
  columns: [
    { name: "URL", jsonPath: ".spec.url" },
    { name: "Revision", jsonPath: ".status.artifact.revision", wide: true },
  ],
};
