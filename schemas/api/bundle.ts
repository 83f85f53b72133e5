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
    provider: z
      .enum(["cosign"])
      .default("cosign")
      .describe("The signature format. Only `cosign` is supported."),
    secretRef: LocalReference.optional().describe(
      "A Secret with the trusted public keys, each under a key that ends in `.pub`. Set either `secretRef` or `matchOIDCIdentity`.",
    ),
    matchOIDCIdentity: z
      .array(
        z.strictObject({
          issuer: Pattern.describe("A regular expression for the OIDC issuer in the signing certificate."),
          subject: Pattern.describe("A regular expression for the subject of the signing certificate."),
        }),
      )
      .min(1)
      .max(64)
      .optional()
      .describe("The identities whose keyless signatures are trusted. A signature must match one of them."),
    trustedRootSecretRef: LocalReference.optional().describe(
      "A Secret with the Sigstore trusted root for keyless signatures, under the key `trusted_root.json`. The default is the root of the public Sigstore instance.",
    ),
  })
  // Keyless verification without an identity would trust anyone who can log in to the public Sigstore
  // instance.
  .check(
    rule(
      "has(self.secretRef) != has(self.matchOIDCIdentity)",
      "set either secretRef or matchOIDCIdentity",
      (verify) => !verify.secretRef !== !verify.matchOIDCIdentity,
    ),
  )
  .check(
    rule(
      "!has(self.trustedRootSecretRef) || has(self.matchOIDCIdentity)",
      "trustedRootSecretRef needs matchOIDCIdentity",
      (verify) => !verify.trustedRootSecretRef || !verify.secretRef,
    ),
  );

export const BundleSpec = CommonSpec.extend({
  url: z
    .string()
    .max(2048)
    .regex(/^(oci:\/\/|oci-layout:)./, "must start with oci://, or in a file with oci-layout:")
    .meta({
      description: "The OCI repository, as `oci://host/repo`. Put a tag or digest in `ref`, not here.",
      "x-kubernetes-validations": [
        {
          rule: "self.matches('^oci://[^/@ ]+/[^:@ ]+$')",
          message: "must be oci://host/repo; a tag or digest belongs in spec.ref",
        },
      ],
    }),
  ref: z
    .strictObject({
      digest: Digest.optional().describe(
        "Pulls the manifest with this digest. Takes precedence over `semver` and `tag`.",
      ),
      semver: z
        .string()
        .min(1)
        .max(256)
        .optional()
        .describe(
          "Pulls the highest tag in this semver range, such as `3.31.x`. Takes precedence over `tag`.",
        ),
      semverFilter: Pattern.optional().describe(
        "A regular expression. `semver` considers only the tags that match it.",
      ),
      tag: Tag.optional().describe("Pulls this tag, and pulls it again when it points to another manifest."),
    })
    .check(
      rule(
        "has(self.semver) || !has(self.semverFilter)",
        "semverFilter needs semver",
        (ref) => ref.semver !== undefined || !ref.semverFilter,
      ),
    )
    .optional()
    .describe("Selects the artifact to pull from the repository. The default is the tag `latest`."),
  interval: Duration.default("5m").describe("How often the registry is checked for a new revision."),
  insecure: z
    .boolean()
    .optional()
    .describe("If true, connects to the registry over plain HTTP instead of HTTPS."),
  timeout: Duration.default("60s").describe(
    "The time limit for one check of the registry, including the download.",
  ),
  format: Format.optional().describe(
    "The artifact's format, which decides how it is unpacked. The default, `auto`, detects the format from the media types.",
  ),
  layerSelector: z
    .strictObject({
      mediaType: z
        .string()
        .max(256)
        .optional()
        .describe("Selects the first layer with this media type. The default is the artifact's first layer."),
      operation: z
        .enum(["extract", "copy"])
        .optional()
        .describe(
          "`extract`, the default, unpacks the layer and serves its files. `copy` serves the layer unchanged.",
        ),
    })
    .optional()
    .describe(
      "Uses a single tar.gz layer of the artifact, as Flux does. Cannot be combined with a `format` other than `auto`.",
    ),
  ignore: z
    .string()
    .max(65_536)
    .optional()
    .describe("Patterns for the files to exclude, in .gitignore syntax."),
  provider: z
    .enum(["generic", "aws", "azure", "gcp"])
    .optional()
    .describe(
      "`aws`, `azure` and `gcp` log in to the registry with the controller's own cloud identity. The default, `generic`, uses `secretRef` and `serviceAccountName`.",
    ),
  secretRef: LocalReference.optional().describe(
    "A Secret with the registry credentials: either the key `.dockerconfigjson`, or the keys `username` and `password`.",
  ),
  serviceAccountName: ObjectName.optional().describe(
    "A ServiceAccount whose `imagePullSecrets` provide registry credentials. They are tried after `secretRef`.",
  ),
  certSecretRef: LocalReference.optional().describe(
    "A Secret with TLS settings for the registry: a CA certificate in `ca.crt`, a client certificate in `tls.crt` and `tls.key`, or both.",
  ),
  proxySecretRef: LocalReference.optional().describe(
    "A Secret with the proxy to use for the registry: the key `address`, and optionally `username` and `password`.",
  ),
  verify: Verify.optional().describe(
    "Requires a trusted cosign signature. An artifact without one is not served. By default signatures are not checked.",
  ),
})
  .check(
    rule(
      "!has(self.layerSelector) || !has(self.format) || self.format == 'auto'",
      "set either layerSelector or format",
      (spec) => !spec.layerSelector || (spec.format ?? "auto") === "auto",
    ),
  )
  .check(
    rule(
      "!has(self.ignore) || !has(self.layerSelector) || !has(self.layerSelector.operation) || self.layerSelector.operation != 'copy'",
      "ignore cannot be used with layerSelector.operation copy, which serves the layer unchanged",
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
  url: z.string().describe("The URL from which the tar.gz can be downloaded."),
  path: z.string().describe("The path of `url`, without the leading slash."),
  digest: z.string().describe("The digest of the served tar.gz."),
  revision: z
    .string()
    .describe(
      "The revision, as `TAG@MANIFEST_DIGEST`. If the Bundle selects a digest, the revision is only that digest.",
    ),
  size: z.int().describe("The size of the served file, in bytes."),
  lastUpdateTime: Timestamp.describe("When this revision was first served."),
  metadata: z.record(z.string(), z.string()).optional().describe("The annotations of the OCI manifest."),
});
export type Artifact = z.infer<typeof Artifact>;

const ResolvedSource = z.object({
  url: z.string().describe("The value of `spec.url` when the artifact was fetched."),
  ref: z
    .object({
      digest: z.string().optional(),
      semver: z.string().optional(),
      semverFilter: z.string().optional(),
      tag: z.string().optional(),
    })
    .describe("The value of `spec.ref` when the artifact was fetched."),
});
export type ResolvedSource = z.infer<typeof ResolvedSource>;

const BundleStatus = CommonStatus.extend({
  artifact: Artifact.optional().describe(
    "The last artifact that was fetched successfully. The controller keeps serving it after a failure.",
  ),
  resolvedFrom: ResolvedSource.optional().describe(
    "The `url` and `ref` from which the artifact was fetched. After a failure they can differ from the current spec.",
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
  description:
    "A Bundle pulls an OCI artifact, verifies and unpacks it, and serves its files over HTTP as a tar.gz.",
  spec: BundleSpec,
  status: BundleStatus,
  move: "move",
  columns: [
    { name: "URL", jsonPath: ".spec.url" },
    { name: "Revision", jsonPath: ".status.artifact.revision", wide: true },
  ],
};

/** The path of the revision that a Bundle serves. */
export const REVISION_PATH = ["status", "artifact", "revision"];
