import * as z from "zod";
import { Digest, Tag } from "../external/oci.ts";
import { Duration } from "./duration.ts";
import {
  API_VERSION,
  CommonSpec,
  CommonStatus,
  LocalReference,
  ObjectName,
  type Resource,
  type ResourceDefinition,
  rule,
  Timestamp,
} from "./resource.ts";
import { Format } from "./unpack-formats.ts";

export const SOURCE_VERIFIED = "SourceVerified";

const Pattern = z.string().min(1).max(1024);

const Verify = z
  .strictObject({
    provider: z.enum(["cosign"]).default("cosign").describe("The kind of signature."),
    secretRef: LocalReference.optional().describe(
      "A Secret in which every key named `*.pub` is a trusted public key.",
    ),
    matchOIDCIdentity: z
      .array(
        z.strictObject({
          issuer: Pattern.describe("A regular expression."),
          subject: Pattern.describe("A regular expression."),
        }),
      )
      .min(1)
      .max(64)
      .optional()
      .describe("The identities whose keyless signatures are trusted."),
    trustedRootSecretRef: LocalReference.optional().describe(
      "A Secret with `trusted_root.json`. The default is the public Sigstore instance.",
    ),
  })
  // Keyless with no identity would trust anyone who can log in to the public instance.
  .check(
    rule(
      "has(self.secretRef) != has(self.matchOIDCIdentity)",
      "give either secretRef or matchOIDCIdentity",
      (verify) => !verify.secretRef !== !verify.matchOIDCIdentity,
    ),
  )
  .check(
    rule(
      "!has(self.trustedRootSecretRef) || has(self.matchOIDCIdentity)",
      "trustedRootSecretRef goes with matchOIDCIdentity",
      (verify) => !verify.trustedRootSecretRef || !verify.secretRef,
    ),
  );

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
      semver: z
        .string()
        .min(1)
        .max(256)
        .optional()
        .describe("A range, such as `3.31.x`. The highest tag in it is taken. It wins over `tag`."),
      semverFilter: Pattern.optional().describe(
        "Only tags that match this regular expression count for `semver`.",
      ),
      tag: Tag.optional().describe("A tag, followed as it moves."),
    })
    .check(
      rule(
        "has(self.semver) || !has(self.semverFilter)",
        "semverFilter needs semver",
        (ref) => ref.semver !== undefined || !ref.semverFilter,
      ),
    )
    .optional()
    .describe("What to pull. The default is the tag `latest`."),
  interval: Duration.default("5m").describe("How often the registry is asked for a change."),
  insecure: z.boolean().optional().describe("Speaks plain HTTP to the registry."),
  timeout: Duration.default("60s").describe("How long one check, with its download, may take."),
  format: Format.optional().describe("The unpack driver. The default, `auto`, goes by the media types."),
  layerSelector: z
    .strictObject({
      mediaType: z
        .string()
        .max(256)
        .optional()
        .describe("The first layer of this type. The default is the first of all."),
      operation: z
        .enum(["extract", "copy"])
        .optional()
        .describe("`copy` serves the layer's own bytes. The default is `extract`."),
    })
    .optional()
    .describe("Takes one tar.gz layer, as Flux does, in place of a driver."),
  ignore: z.string().max(65_536).optional().describe("Files to leave out, in the syntax of .gitignore."),
  provider: z
    .enum(["generic", "aws", "azure", "gcp"])
    .optional()
    .describe("Logs in with the controller's cloud identity, unless it is `generic`."),
  secretRef: LocalReference.optional().describe(
    "A pull Secret: `.dockerconfigjson`, or `username` and `password`.",
  ),
  serviceAccountName: ObjectName.optional().describe(
    "A ServiceAccount whose `imagePullSecrets` are tried after `secretRef`.",
  ),
  certSecretRef: LocalReference.optional().describe(
    "A Secret with `ca.crt`, or `tls.crt` and `tls.key`, or all three.",
  ),
  proxySecretRef: LocalReference.optional().describe(
    "A Secret with a proxy's `address`, and maybe `username` and `password`.",
  ),
  verify: Verify.optional().describe("Serves only what has a trusted cosign signature."),
})
  .check(
    rule(
      "!has(self.layerSelector) || !has(self.format) || self.format == 'auto'",
      "give either layerSelector or format",
      (spec) => !spec.layerSelector || (spec.format ?? "auto") === "auto",
    ),
  )
  .check(
    rule(
      "!has(self.ignore) || !has(self.layerSelector) || !has(self.layerSelector.operation) || self.layerSelector.operation != 'copy'",
      "ignore cannot change a layer that is copied",
      (spec) => spec.ignore === undefined || spec.layerSelector?.operation !== "copy",
    ),
  )
  .check(
    rule(
      "!has(self.provider) || self.provider == 'generic' || !(has(self.secretRef) || has(self.serviceAccountName))",
      "a cloud provider uses the controller's own identity, not secretRef or serviceAccountName",
      (spec) => (spec.provider ?? "generic") === "generic" || !(spec.secretRef ?? spec.serviceAccountName),
    ),
  );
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

const ResolvedSource = z.object({
  url: z.string(),
  ref: z.object({
    digest: z.string().optional(),
    semver: z.string().optional(),
    semverFilter: z.string().optional(),
    tag: z.string().optional(),
  }),
});
export type ResolvedSource = z.infer<typeof ResolvedSource>;

const BundleStatus = CommonStatus.extend({
  artifact: Artifact.optional().describe("The last good artifact. A failure leaves it in service."),
  resolvedFrom: ResolvedSource.optional().describe(
    "The url and ref that gave the artifact. After a failure they may be older than the spec.",
  ),
});
type BundleStatus = z.infer<typeof BundleStatus>;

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
  move: "move",
  columns: [
    { name: "URL", jsonPath: ".spec.url" },
    { name: "Revision", jsonPath: ".status.artifact.revision", wide: true },
  ],
};
