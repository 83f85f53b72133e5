apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bundles.kubebundle.dev
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
  annotations:
    kubebundle.dev/schema: "2"
spec:
  group: kubebundle.dev
  scope: Namespaced
  names:
    kind: Bundle
    listKind: BundleList
    plural: bundles
    singular: bundle
    shortNames:
      - bdl
    categories:
      - kubebundle
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: URL
          type: string
          jsonPath: .spec.url
          priority: 0
        - name: Revision
          type: string
          jsonPath: .status.artifact.revision
          priority: 1
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
          priority: 0
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 0
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A Bundle pulls an OCI artifact, verifies and unpacks it, and serves its files over HTTP as a tar.gz.
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              required:
                - url
              x-kubernetes-validations:
                - rule: "!has(self.layerSelector) || !has(self.format) || self.format == 'auto'"
                  message: set either layerSelector or format
                - rule: "!has(self.ignore) || !has(self.layerSelector) || !has(self.layerSelector.operation) || self.layerSelector.operation != 'copy'"
                  message: ignore cannot be used with layerSelector.operation copy, which serves the layer unchanged
                - rule: "!has(self.provider) || self.provider == 'generic' || !(has(self.secretRef) || has(self.serviceAccountName))"
                  message: a cloud provider uses the controller's own identity, not secretRef or serviceAccountName
              properties:
                suspend:
                  description: If true, the controller stops reconciling this resource, and leaves everything as it is.
                  type: boolean
                url:
                  type: string
                  maxLength: 2048
                  pattern: ^(oci:\/\/|oci-layout:).
                  description: The OCI repository, as `oci://host/repo`. Put a tag or digest in `ref`, not here.
                  x-kubernetes-validations:
                    - rule: self.matches('^oci://[^/@ ]+/[^:@ ]+$')
                      message: must be oci://host/repo; a tag or digest belongs in spec.ref
                ref:
                  description: Selects the artifact to pull from the repository. The default is the tag `latest`.
                  type: object
                  x-kubernetes-validations:
                    - rule: has(self.semver) || !has(self.semverFilter)
                      message: semverFilter needs semver
                  properties:
                    digest:
                      description: Pulls the manifest with this digest. Takes precedence over `semver` and `tag`.
                      type: string
                      pattern: ^sha256:[0-9a-f]{64}$
                    semver:
                      description: Pulls the highest tag in this semver range, such as `3.31.x`. Takes precedence over `tag`.
                      type: string
                      minLength: 1
                      maxLength: 256
                    semverFilter:
                      description: A regular expression. `semver` considers only the tags that match it.
                      type: string
                      minLength: 1
                      maxLength: 1024
                    tag:
                      description: Pulls this tag, and pulls it again when it points to another manifest.
                      type: string
                      pattern: ^[a-zA-Z0-9_][a-zA-Z0-9._-]{0,127}$
                interval:
                  default: 5m
                  description: How often the registry is checked for a new revision.
                  type: string
                  maxLength: 32
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                  x-kubernetes-validations:
                    - rule: duration(self) >= duration('100ms')
                      message: must be at least 100ms
                insecure:
                  description: If true, connects to the registry over plain HTTP instead of HTTPS.
                  type: boolean
                timeout:
                  default: 60s
                  description: The time limit for one check of the registry, including the download.
                  type: string
                  maxLength: 32
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                  x-kubernetes-validations:
                    - rule: duration(self) >= duration('100ms')
                      message: must be at least 100ms
                format:
                  description: The artifact's format, which decides how it is unpacked. The default, `auto`, detects the format from the media types.
                  type: string
                  enum:
                    - auto
                    - kubebundle
                    - flux
                    - helm
                    - olm
                    - plain
                    - imgpkg
                    - image
                    - oras
                layerSelector:
                  description: Uses a single tar.gz layer of the artifact, as Flux does. Cannot be combined with a `format` other than `auto`.
                  type: object
                  properties:
                    mediaType:
                      description: Selects the first layer with this media type. The default is the artifact's first layer.
                      type: string
                      maxLength: 256
                    operation:
                      description: "`extract`, the default, unpacks the layer and serves its files. `copy` serves the layer unchanged."
                      type: string
                      enum:
                        - extract
                        - copy
                ignore:
                  description: Patterns for the files to exclude, in .gitignore syntax.
                  type: string
                  maxLength: 65536
                provider:
                  description: "`aws`, `azure` and `gcp` log in to the registry with the controller's own cloud identity. The default, `generic`, uses `secretRef` and `serviceAccountName`."
                  type: string
                  enum:
                    - generic
                    - aws
                    - azure
                    - gcp
                secretRef:
                  description: "A Secret with the registry credentials: either the key `.dockerconfigjson`, or the keys `username` and `password`."
                  type: object
                  required:
                    - name
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: The name of an object in the same namespace.
                serviceAccountName:
                  description: A ServiceAccount whose `imagePullSecrets` provide registry credentials. They are tried after `secretRef`.
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                certSecretRef:
                  description: "A Secret with TLS settings for the registry: a CA certificate in `ca.crt`, a client certificate in `tls.crt` and `tls.key`, or both."
                  type: object
                  required:
                    - name
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: The name of an object in the same namespace.
                proxySecretRef:
                  description: "A Secret with the proxy to use for the registry: the key `address`, and optionally `username` and `password`."
                  type: object
                  required:
                    - name
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: The name of an object in the same namespace.
                verify:
                  description: Requires a trusted cosign signature. An artifact without one is not served. By default signatures are not checked.
                  type: object
                  x-kubernetes-validations:
                    - rule: has(self.secretRef) != has(self.matchOIDCIdentity)
                      message: set either secretRef or matchOIDCIdentity
                    - rule: "!has(self.trustedRootSecretRef) || has(self.matchOIDCIdentity)"
                      message: trustedRootSecretRef needs matchOIDCIdentity
                  properties:
                    provider:
                      default: cosign
                      description: The signature format. Only `cosign` is supported.
                      type: string
                      enum:
                        - cosign
                    secretRef:
                      description: A Secret with the trusted public keys, each under a key that ends in `.pub`. Set either `secretRef` or `matchOIDCIdentity`.
                      type: object
                      required:
                        - name
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The name of an object in the same namespace.
                    matchOIDCIdentity:
                      description: The identities whose keyless signatures are trusted. A signature must match one of them.
                      minItems: 1
                      maxItems: 64
                      type: array
                      items:
                        type: object
                        required:
                          - issuer
                          - subject
                        properties:
                          issuer:
                            type: string
                            minLength: 1
                            maxLength: 1024
                            description: A regular expression for the OIDC issuer in the signing certificate.
                          subject:
                            type: string
                            minLength: 1
                            maxLength: 1024
                            description: A regular expression for the subject of the signing certificate.
                    trustedRootSecretRef:
                      description: A Secret with the Sigstore trusted root for keyless signatures, under the key `trusted_root.json`. The default is the root of the public Sigstore instance.
                      type: object
                      required:
                        - name
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The name of an object in the same namespace.
            status:
              type: object
              properties:
                observedGeneration:
                  description: The generation of the spec that this status describes.
                  type: integer
                  format: int64
                lastHandledReconcileAt:
                  description: The last value of the annotation `reconcile.fluxcd.io/requestedAt` that the controller has handled.
                  type: string
                conditions:
                  description: The resource's conditions. Ready, Reconciling and Stalled follow the kstatus conventions.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  type: array
                  items:
                    type: object
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      observedGeneration:
                        type: integer
                        format: int64
                      lastTransitionTime:
                        type: string
                        format: date-time
                artifact:
                  description: The last artifact that was fetched successfully. The controller keeps serving it after a failure.
                  type: object
                  required:
                    - url
                    - path
                    - digest
                    - revision
                    - size
                    - lastUpdateTime
                  properties:
                    url:
                      type: string
                      description: The URL from which the tar.gz can be downloaded.
                    path:
                      type: string
                      description: The path of `url`, without the leading slash.
                    digest:
                      type: string
                      description: The digest of the served tar.gz.
                    revision:
                      type: string
                      description: The revision, as `TAG@MANIFEST_DIGEST`. If the Bundle selects a digest, the revision is only that digest.
                    size:
                      type: integer
                      description: The size of the served file, in bytes.
                      format: int64
                    lastUpdateTime:
                      type: string
                      format: date-time
                      description: When this revision was first served.
                    metadata:
                      description: The annotations of the OCI manifest.
                      type: object
                      additionalProperties:
                        type: string
                resolvedFrom:
                  description: The `url` and `ref` from which the artifact was fetched. After a failure they can differ from the current spec.
                  type: object
                  required:
                    - url
                    - ref
                  properties:
                    url:
                      type: string
                      description: The value of `spec.url` when the artifact was fetched.
                    ref:
                      type: object
                      description: The value of `spec.ref` when the artifact was fetched.
                      properties:
                        digest:
                          type: string
                        semver:
                          type: string
                        semverFilter:
                          type: string
                        tag:
                          type: string
              default:
                observedGeneration: -1
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bundledeployments.kubebundle.dev
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
  annotations:
    kubebundle.dev/schema: "2"
spec:
  group: kubebundle.dev
  scope: Namespaced
  names:
    kind: BundleDeployment
    listKind: BundleDeploymentList
    plural: bundledeployments
    singular: bundledeployment
    shortNames:
      - bdep
    categories:
      - kubebundle
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Bundle
          type: string
          jsonPath: .spec.bundleRef.name
          priority: 0
        - name: Revision
          type: string
          jsonPath: .status.appliedRevision
          priority: 1
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
          priority: 0
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 0
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A BundleDeployment applies one Bundle to one cluster, and keeps it applied.
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              required:
                - bundleRef
                - target
              x-kubernetes-validations:
                - rule: (self.mode == 'HandOver') == has(self.handOver)
                  message: mode HandOver needs handOver, and the other modes do not allow it
                - rule: has(self.target) == has(oldSelf.target) && (!has(self.target) || self.target == oldSelf.target)
                  message: target is immutable; create another resource instead
                - rule: has(self.instance) == has(oldSelf.instance) && (!has(self.instance) || self.instance == oldSelf.instance)
                  message: instance is immutable; create another resource instead
                - rule: has(self.inventoryNamespace) == has(oldSelf.inventoryNamespace) && (!has(self.inventoryNamespace) || self.inventoryNamespace == oldSelf.inventoryNamespace)
                  message: inventoryNamespace is immutable; create another resource instead
                - rule: has(self.provisioner) == has(oldSelf.provisioner) && (!has(self.provisioner) || self.provisioner == oldSelf.provisioner)
                  message: provisioner is immutable; create another resource instead
                - rule: has(self.inventoryNamespace) || has(self.target.local) || has(self.serviceAccountName) == has(oldSelf.serviceAccountName)
                  message: adding or removing serviceAccountName would move the inventory, which is immutable; create another resource instead
              properties:
                suspend:
                  description: If true, the controller stops reconciling this resource, and leaves everything as it is.
                  type: boolean
                bundleRef:
                  type: object
                  required:
                    - name
                  description: The Bundle to apply, in the same namespace.
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: The name of an object in the same namespace.
                revision:
                  description: Pins the deployment to this revision of the Bundle, such as one from `status.history`. By default the deployment follows the Bundle's latest revision.
                  type: string
                  maxLength: 256
                  pattern: ^([\w.+-]+@)?sha(256:[0-9a-f]{64}|512:[0-9a-f]{128})$
                target:
                  type: object
                  description: The cluster to apply the Bundle to. Set exactly one of `cluster`, `kubeConfig` and `local`. This field is immutable.
                  x-kubernetes-validations:
                    - rule: "[has(self.cluster), has(self.kubeConfig), has(self.local)].exists_one(given, given)"
                      message: "set exactly one target: cluster, kubeConfig or local"
                  properties:
                    cluster:
                      description: A Cluster API Cluster in this namespace. The controller connects with the Cluster's kubeconfig Secret.
                      type: object
                      required:
                        - name
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The name of an object in the same namespace.
                    kubeConfig:
                      description: "Any cluster, reached with a kubeconfig from a Secret. The kubeconfig must contain its credentials inline: it may not run a command or refer to a file."
                      type: object
                      required:
                        - secretRef
                      properties:
                        secretRef:
                          type: object
                          required:
                            - name
                          description: The Secret that contains the kubeconfig.
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The name of an object in the same namespace.
                            key:
                              description: The key that contains the kubeconfig. The default is `value`, or `value.yaml` if there is no such key.
                              type: string
                              minLength: 1
                              maxLength: 253
                    local:
                      description: Set to `{}` to apply to the management cluster itself. The controller then always impersonates a ServiceAccount of this namespace; see `serviceAccountName`.
                      type: object
                      properties: {}
                serviceAccountName:
                  description: A ServiceAccount to impersonate in the target cluster, in the namespace that has the same name as the deployment's. By default the kubeconfig's own user is used; for a `local` target the default is `default`.
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                instance:
                  description: The name that, with the deployment's namespace, identifies this installation in the target cluster. The default is the deployment's name. This field is immutable.
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                inventoryNamespace:
                  description: The namespace of the inventory Secret in the target cluster. The default is `kube-system`, or the ServiceAccount's namespace if one is impersonated. The value may use `${CLUSTER_NAME}` and `${CLUSTER_NAMESPACE}`. This field is immutable.
                  type: string
                  maxLength: 63
                  pattern: ^([a-z0-9-]|\$\{CLUSTER_NAME(SPACE)?\})+$
                path:
                  description: Applies only this folder or file of the bundle. The default is the whole bundle.
                  type: string
                  maxLength: 1024
                parts:
                  description: Applies only these parts, which the Bundlefile defines. The default is the whole bundle.
                  minItems: 1
                  maxItems: 100
                  type: array
                  items:
                    type: string
                    maxLength: 63
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                substitution:
                  type: string
                  enum:
                    - declared
                    - all
                  description: Which placeholders are replaced. `declared` replaces only variables that are declared in the Bundlefile or given a value. `all` treats every placeholder as a variable, as clusterctl does.
                variables:
                  description: Values for the bundle's variables. They take precedence over `variablesFrom`, the built-in variables and the Bundlefile's defaults.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                  maxItems: 1000
                  type: array
                  items:
                    type: object
                    required:
                      - name
                    oneOf:
                      - required:
                          - value
                      - required:
                          - expression
                    properties:
                      name:
                        type: string
                        maxLength: 253
                        pattern: ^[A-Za-z0-9_]+$
                        description: The variable's name.
                      value:
                        description: The value, as a string or in the variable's declared type. The value may use built-in variables. Set either `value` or `expression`.
                        x-kubernetes-preserve-unknown-fields: true
                      expression:
                        description: A CEL expression that computes the value from the Cluster API objects `cluster`, `controlPlane` and `infrastructure`.
                        type: string
                        minLength: 1
                        maxLength: 4096
                variablesFrom:
                  description: ConfigMaps and Secrets in which each key sets a variable. Later entries override earlier entries, and `variables` overrides all of them.
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    x-kubernetes-validations:
                      - rule: has(self.secretRef) != has(self.configMapRef)
                        message: set either secretRef or configMapRef
                    properties:
                      secretRef:
                        description: The Secret to read. Set either `secretRef` or `configMapRef`.
                        type: object
                        required:
                          - name
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                            description: The name of an object in the same namespace. The name may use built-in variables.
                      configMapRef:
                        description: The ConfigMap to read.
                        type: object
                        required:
                          - name
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                            description: The name of an object in the same namespace. The name may use built-in variables.
                      optional:
                        description: If true, this source is skipped when it does not exist. The default is false.
                        type: boolean
                secrets:
                  description: Secrets to copy from this namespace to the target cluster. A copy is updated when its source changes.
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    required:
                      - from
                      - to
                    properties:
                      from:
                        type: string
                        maxLength: 253
                        pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                        description: The name of the Secret to copy, in this namespace. The name may use built-in variables.
                      to:
                        type: object
                        description: Where the copy is created in the target cluster.
                        properties:
                          namespace:
                            description: The namespace of the copy. The default is `defaultNamespace`.
                            type: string
                            maxLength: 253
                            pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                          name:
                            description: The name of the copy. The default is the name of the source Secret.
                            type: string
                            maxLength: 253
                            pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                objects:
                  description: Additional Kubernetes objects to apply together with the bundle's objects.
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties: {}
                patches:
                  description: Patches to apply to the objects, written as in a kustomization. They are applied after variables are replaced.
                  maxItems: 256
                  type: array
                  items:
                    type: object
                    required:
                      - patch
                    properties:
                      patch:
                        type: string
                        minLength: 1
                        maxLength: 262144
                        description: A strategic merge patch or a JSON Patch, written as YAML. The patch may use variables.
                      target:
                        description: Selects the objects to patch. The default is the object that the patch itself names.
                        type: object
                        properties:
                          group:
                            description: A regular expression that must match the whole API group.
                            type: string
                            maxLength: 1024
                          version:
                            description: A regular expression that must match the whole API version, without the group.
                            type: string
                            maxLength: 1024
                          kind:
                            description: A regular expression that must match the whole kind.
                            type: string
                            maxLength: 1024
                          name:
                            description: A regular expression that must match the whole name.
                            type: string
                            maxLength: 1024
                          namespace:
                            description: A regular expression that must match the whole namespace, as it is written in the manifest.
                            type: string
                            maxLength: 1024
                          labelSelector:
                            description: A label selector, in the syntax of kubectl's `--selector`.
                            type: string
                            maxLength: 1024
                          annotationSelector:
                            description: A selector for annotations, in the same syntax as `labelSelector`.
                            type: string
                            maxLength: 1024
                imageMirrors:
                  description: Rewrites container image names to use a mirror. If several entries match an image, the one with the longest `from` is used.
                  maxItems: 256
                  type: array
                  items:
                    type: object
                    required:
                      - from
                      - to
                    properties:
                      from:
                        type: string
                        maxLength: 256
                        pattern: ^([\w.:-]|\$\{\w+\})+(\/([\w.-]|\$\{\w+\})+)*\/?$
                        description: The registry or repository prefix to replace, such as `quay.io`.
                      to:
                        type: string
                        maxLength: 256
                        pattern: ^([\w.:-]|\$\{\w+\})+(\/([\w.-]|\$\{\w+\})+)*\/?$
                        description: The prefix to use instead, such as `mirror.site/quay`.
                defaultNamespace:
                  description: The namespace for namespaced objects whose manifest does not set one. The default is `default`.
                  type: string
                  maxLength: 253
                  pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                createNamespace:
                  description: If true, creates `defaultNamespace` when it does not exist. That Namespace is never updated or deleted. The default is false.
                  type: boolean
                helm:
                  description: Settings for a bundle that contains a Helm chart. The Helm release namespace is `defaultNamespace`.
                  type: object
                  properties:
                    releaseName:
                      description: The Helm release name. The default is the deployment's `instance`.
                      type: string
                      maxLength: 253
                      pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                    values:
                      description: Values for the chart. They take precedence over `valuesFrom`. Variables are replaced in both.
                      x-kubernetes-preserve-unknown-fields: true
                      type: object
                      properties: {}
                    valuesFrom:
                      description: ConfigMaps and Secrets that contain values files. Later entries override earlier entries.
                      maxItems: 16
                      type: array
                      items:
                        type: object
                        x-kubernetes-validations:
                          - rule: has(self.secretRef) != has(self.configMapRef)
                            message: set either secretRef or configMapRef
                        properties:
                          secretRef:
                            description: The Secret to read. Set either `secretRef` or `configMapRef`.
                            type: object
                            required:
                              - name
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                description: The name of an object in the same namespace. The name may use built-in variables.
                          configMapRef:
                            description: The ConfigMap to read.
                            type: object
                            required:
                              - name
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                description: The name of an object in the same namespace. The name may use built-in variables.
                          optional:
                            description: If true, this source is skipped when it does not exist. The default is false.
                            type: boolean
                          key:
                            description: The key that contains the values file. The default is `values.yaml`.
                            type: string
                            minLength: 1
                            maxLength: 253
                provisioner:
                  default: apply
                  description: "The controller that applies the objects: `apply` is kubebundle itself, `flux` is Flux, and any other name refers to an external controller. This field is immutable."
                  type: string
                  minLength: 1
                  maxLength: 253
                dependsOn:
                  description: The deployments that this deployment depends on. A new revision or spec is applied only after they are Ready, and they are uninstalled after this deployment. Drift repair does not wait for them.
                  maxItems: 32
                  type: array
                  items:
                    type: object
                    required:
                      - name
                    properties:
                      name:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        description: The name of a BundleDeployment in this namespace. In a BundleSet, the name of another BundleSet.
                      until:
                        description: What to wait for. `Ready`, the default, waits until the dependency is applied and healthy. `Applied` does not wait for health.
                        type: string
                        enum:
                          - Ready
                          - Applied
                      version:
                        description: A semver range. The deployment waits until the dependency's `status.appliedVersion` is in this range.
                        type: string
                        minLength: 1
                        maxLength: 256
                      optional:
                        description: If true, the dependency is skipped when it does not exist. The default is false.
                        type: boolean
                mode:
                  default: Reconcile
                  description: How long the deployment manages its objects. `Reconcile` manages them permanently. `InstallOnce` stops after the deployment is first Ready. `HandOver` stops for each object when another tool takes it over.
                  type: string
                  enum:
                    - Reconcile
                    - InstallOnce
                    - HandOver
                handOver:
                  description: Settings for the mode `HandOver`. Required in that mode, and not allowed in the others.
                  type: object
                  required:
                    - managers
                  properties:
                    managers:
                      minItems: 1
                      maxItems: 16
                      type: array
                      description: The field managers of the tool that takes over. An object is handed over once one of them has written to it.
                      items:
                        type: string
                        minLength: 1
                        maxLength: 128
                    except:
                      description: Selects objects that are never handed over. The deployment keeps reconciling them.
                      maxItems: 64
                      type: array
                      items:
                        type: object
                        properties:
                          group:
                            description: A regular expression that must match the whole API group.
                            type: string
                            maxLength: 1024
                          version:
                            description: A regular expression that must match the whole API version, without the group.
                            type: string
                            maxLength: 1024
                          kind:
                            description: A regular expression that must match the whole kind.
                            type: string
                            maxLength: 1024
                          name:
                            description: A regular expression that must match the whole name.
                            type: string
                            maxLength: 1024
                          namespace:
                            description: A regular expression that must match the whole namespace, as it is written in the manifest.
                            type: string
                            maxLength: 1024
                          labelSelector:
                            description: A label selector, in the syntax of kubectl's `--selector`.
                            type: string
                            maxLength: 1024
                          annotationSelector:
                            description: A selector for annotations, in the same syntax as `labelSelector`.
                            type: string
                            maxLength: 1024
                ignoreFields:
                  description: Fields that are set when an object is created, and that keep their live values afterwards. Use this for fields that another controller changes.
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    required:
                      - paths
                    properties:
                      target:
                        description: Selects the objects whose fields are ignored. The default is all objects.
                        type: object
                        properties:
                          group:
                            description: A regular expression that must match the whole API group.
                            type: string
                            maxLength: 1024
                          version:
                            description: A regular expression that must match the whole API version, without the group.
                            type: string
                            maxLength: 1024
                          kind:
                            description: A regular expression that must match the whole kind.
                            type: string
                            maxLength: 1024
                          name:
                            description: A regular expression that must match the whole name.
                            type: string
                            maxLength: 1024
                          namespace:
                            description: A regular expression that must match the whole namespace, as it is written in the manifest.
                            type: string
                            maxLength: 1024
                          labelSelector:
                            description: A label selector, in the syntax of kubectl's `--selector`.
                            type: string
                            maxLength: 1024
                          annotationSelector:
                            description: A selector for annotations, in the same syntax as `labelSelector`.
                            type: string
                            maxLength: 1024
                      paths:
                        minItems: 1
                        maxItems: 64
                        type: array
                        description: The fields to ignore, as JSON Pointers such as `/spec/replicas`. `*` matches every item of a list.
                        items:
                          type: string
                          maxLength: 1024
                          pattern: ^(\/[^/]+)+$
                healthChecks:
                  description: Custom health checks for kinds of objects, in the format of Flux's `healthCheckExprs`.
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    required:
                      - apiVersion
                      - kind
                      - current
                    properties:
                      apiVersion:
                        type: string
                        minLength: 1
                        maxLength: 317
                        description: The API version of the objects to check. Only the group is compared, not the version.
                      kind:
                        type: string
                        minLength: 1
                        maxLength: 63
                        description: The kind of the objects to check.
                      inProgress:
                        description: A CEL expression over the object's top-level fields, evaluated first. True means that the object is still progressing.
                        type: string
                        minLength: 1
                        maxLength: 4096
                      failed:
                        description: A CEL expression, evaluated second. True means that the object has failed.
                        type: string
                        minLength: 1
                        maxLength: 4096
                      current:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: A CEL expression, evaluated last. True means that the object is healthy.
                prune:
                  default: AfterHealthy
                  description: When to delete objects that were removed from the bundle. `AfterHealthy` deletes them once the new revision is applied and healthy. `BeforeApply` deletes them first, which can cause downtime. `Never` keeps them until this field changes or the deployment is deleted.
                  type: string
                  enum:
                    - AfterHealthy
                    - BeforeApply
                    - Never
                driftDetection:
                  description: When to repair an object that was edited or deleted in the target cluster. `Watch` repairs it immediately, and `Interval` at the next `interval`. The default is `Watch`, or `Interval` with the provisioner `flux`.
                  type: string
                  enum:
                    - Watch
                    - Interval
                deletionPolicy:
                  default: Delete
                  description: What happens to the applied objects when the deployment is deleted. `Delete` uninstalls them, and `Orphan` leaves them in the cluster.
                  type: string
                  enum:
                    - Delete
                    - Orphan
                interval:
                  default: 10m
                  description: How often the objects in the target cluster are checked and repaired.
                  type: string
                  maxLength: 32
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                  x-kubernetes-validations:
                    - rule: duration(self) >= duration('100ms')
                      message: must be at least 100ms
                timeout:
                  default: 5m
                  description: How long the deployment may wait for its objects to become healthy without making progress. After that it reports `TimedOut`, and keeps waiting.
                  type: string
                  maxLength: 32
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                  x-kubernetes-validations:
                    - rule: duration(self) >= duration('100ms')
                      message: must be at least 100ms
            status:
              type: object
              properties:
                observedGeneration:
                  description: The generation of the spec that this status describes.
                  type: integer
                  format: int64
                lastHandledReconcileAt:
                  description: The last value of the annotation `reconcile.fluxcd.io/requestedAt` that the controller has handled.
                  type: string
                conditions:
                  description: The resource's conditions. Ready, Reconciling and Stalled follow the kstatus conventions.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  type: array
                  items:
                    type: object
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      observedGeneration:
                        type: integer
                        format: int64
                      lastTransitionTime:
                        type: string
                        format: date-time
                appliedRevision:
                  description: The last revision whose objects were all applied. They may not be healthy yet.
                  type: string
                appliedVersion:
                  description: "The version of `appliedRevision`: the version in its Bundlefile, or its tag if there is none."
                  type: string
                appliedGeneration:
                  description: The last generation of the spec whose objects were all applied.
                  type: integer
                  format: int64
                appliedKubernetesVersion:
                  description: The Kubernetes version for which the applied objects were rendered.
                  type: string
                appliedInput:
                  description: "A hash of the other applied inputs: the values taken from the Cluster, and the versions of the referenced Secrets and ConfigMaps."
                  type: string
                progress:
                  description: The progress towards health. Present only while the deployment waits for its objects.
                  type: object
                  required:
                    - input
                    - remaining
                    - availablePods
                    - lastProgressTime
                  properties:
                    input:
                      type: string
                      description: A hash of the content that the deployment is waiting for.
                    remaining:
                      type: array
                      description: The smallest amount of remaining work seen so far, as a list of counts that are compared in order.
                      items:
                        type: integer
                        format: int64
                    availablePods:
                      type: integer
                      description: The highest number of available pods seen so far, counting only pods of the current pod templates.
                      format: int64
                    lastProgressTime:
                      type: string
                      format: date-time
                      description: When the deployment last made progress. `spec.timeout` is measured from this time.
                soak:
                  description: The state of the soak. Present only while the deployment's set soaks a release in this cluster.
                  type: object
                  required:
                    - id
                    - startTime
                  properties:
                    id:
                      type: string
                      description: The soak's ID, from the annotation `kubebundle.dev/soak`.
                    startTime:
                      type: string
                      format: date-time
                      description: When the deployment was first healthy during this soak. Container restarts are counted from this time.
                    healthySince:
                      description: When a container last restarted or the deployment last recovered. Only the time after this counts towards the soak.
                      type: string
                      format: date-time
                    checkedUntil:
                      description: The end time of the soak. It is set when a check after that time has found all objects healthy.
                      type: string
                      format: date-time
                    message:
                      description: Names the pod that interrupted the soak, or explains why restarts could not be checked.
                      type: string
                    containers:
                      description: Up to twenty containers that have restarted.
                      type: array
                      items:
                        type: object
                        required:
                          - podUID
                          - name
                          - restartCount
                          - duringSoak
                        properties:
                          podUID:
                            type: string
                            description: The UID of the container's pod.
                          name:
                            type: string
                            description: The container's name.
                          restartCount:
                            type: integer
                            description: The container's total number of restarts.
                            format: int64
                          duringSoak:
                            type: integer
                            description: How many of those restarts count against the soak.
                            format: int64
                history:
                  description: The last ten revisions that were applied, newest first.
                  type: array
                  items:
                    type: object
                    required:
                      - revision
                      - appliedAt
                      - healthy
                    properties:
                      revision:
                        type: string
                        description: The revision that was applied.
                      appliedAt:
                        type: string
                        format: date-time
                        description: When the cluster had accepted all objects of this revision.
                      healthy:
                        type: boolean
                        description: Whether the deployment became Ready with this revision.
                pendingApprovals:
                  description: The steps that are waiting for `bundle approve`.
                  type: array
                  items:
                    type: object
                    required:
                      - id
                      - message
                    properties:
                      id:
                        type: string
                        description: Identifies exactly this step, so that approving it never approves a different step.
                      message:
                        type: string
                        description: What will happen if the step is approved.
                machineHooks:
                  description: "The Machine hooks of the applied revision: Jobs that run when a Machine is deleted."
                  type: array
                  items:
                    type: object
                    required:
                      - name
                      - point
                    properties:
                      name:
                        type: string
                        description: The name of the hook's Job.
                      point:
                        type: string
                        enum:
                          - pre-drain
                          - pre-terminate
                        description: The point in a Machine's deletion at which the hook runs.
                      after:
                        description: The instances whose hooks must finish before this hook starts.
                        type: array
                        items:
                          type: string
                      timeout:
                        description: Overrides the set's `lifecycle.timeout` for this hook.
                        type: string
                        maxLength: 32
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        x-kubernetes-validations:
                          - rule: duration(self) >= duration('100ms')
                            message: must be at least 100ms
                      onTimeout:
                        description: Overrides the set's `lifecycle.onTimeout` for this hook.
                        type: string
                        enum:
                          - Proceed
                          - Hold
                holds:
                  description: Up to ten active lifecycle holds. Each message explains how to lift the hold.
                  type: array
                  items:
                    type: object
                    required:
                      - cluster
                      - hook
                      - since
                      - message
                    properties:
                      cluster:
                        type: string
                        description: The name of the Cluster.
                      machine:
                        description: The name of the Machine, if a Machine's deletion is blocked.
                        type: string
                      hook:
                        type: string
                        description: The Runtime SDK hook, or the point in a Machine's deletion, that is blocked.
                      since:
                        type: string
                        description: When the hold started.
                      message:
                        type: string
                        description: Why the operation is blocked, and how to unblock it.
                artifact:
                  description: The artifact that an external provisioner must apply. While this field is absent, the provisioner must do nothing.
                  type: object
                  required:
                    - url
                    - path
                    - digest
                    - revision
                    - size
                    - lastUpdateTime
                  properties:
                    url:
                      type: string
                      description: The URL from which the tar.gz can be downloaded.
                    path:
                      type: string
                      description: The path of `url`, without the leading slash.
                    digest:
                      type: string
                      description: The digest of the served tar.gz.
                    revision:
                      type: string
                      description: The revision, as `TAG@MANIFEST_DIGEST`. If the Bundle selects a digest, the revision is only that digest.
                    size:
                      type: integer
                      description: The size of the served file, in bytes.
                      format: int64
                    lastUpdateTime:
                      type: string
                      format: date-time
                      description: When this revision was first served.
                    metadata:
                      description: The annotations of the OCI manifest.
                      type: object
                      additionalProperties:
                        type: string
                attemptedRevision:
                  description: The revision that the controller last tried to apply.
                  type: string
              default:
                observedGeneration: -1
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bundlesets.kubebundle.dev
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move-hierarchy: ""
  annotations:
    kubebundle.dev/schema: "2"
spec:
  group: kubebundle.dev
  scope: Namespaced
  names:
    kind: BundleSet
    listKind: BundleSetList
    plural: bundlesets
    singular: bundleset
    shortNames:
      - bset
    categories:
      - kubebundle
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Matched
          type: integer
          jsonPath: .status.clusters.matched
          priority: 0
        - name: Updated
          type: integer
          jsonPath: .status.clusters.updated
          priority: 0
        - name: Healthy
          type: integer
          jsonPath: .status.clusters.ready
          priority: 0
        - name: Failed
          type: integer
          jsonPath: .status.clusters.failed
          priority: 0
        - name: Release
          type: string
          jsonPath: .status.release
          priority: 1
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
          priority: 0
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 0
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A BundleSet installs one add-on in the selected Cluster API Clusters of its namespace, and rolls out changes to them.
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              required:
                - clusterSelector
                - bundles
              x-kubernetes-validations:
                - rule: "(has(self.template) && has(self.template.spec) && has(self.template.spec.inventoryNamespace) ? self.template.spec.inventoryNamespace : '') == (has(oldSelf.template) && has(oldSelf.template.spec) && has(oldSelf.template.spec.inventoryNamespace) ? oldSelf.template.spec.inventoryNamespace : '')"
                  message: template.spec.inventoryNamespace is immutable; create another resource instead
                - rule: "(has(self.template) && has(self.template.spec) && has(self.template.spec.provisioner) ? self.template.spec.provisioner : 'apply') == (has(oldSelf.template) && has(oldSelf.template.spec) && has(oldSelf.template.spec.provisioner) ? oldSelf.template.spec.provisioner : 'apply')"
                  message: template.spec.provisioner is immutable; create another resource instead
              properties:
                suspend:
                  description: If true, the controller stops reconciling this resource, and leaves everything as it is.
                  type: boolean
                clusterSelector:
                  type: object
                  description: Selects the Clusters in this namespace that get the add-on. The selector may not be empty.
                  x-kubernetes-validations:
                    - rule: (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                      message: may not be empty; select clusters by a label
                  properties:
                    matchLabels:
                      description: Labels that a Cluster must have, with these values.
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 63
                    matchExpressions:
                      description: Label requirements. A Cluster must meet all of them.
                      maxItems: 32
                      type: array
                      items:
                        type: object
                        required:
                          - key
                          - operator
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values, and the other operators take none
                        properties:
                          key:
                            type: string
                            minLength: 1
                            maxLength: 317
                            description: The label key.
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            description: How the label is compared with `values`.
                          values:
                            description: The label values. Required for `In` and `NotIn`, and not allowed for the other operators.
                            maxItems: 1000
                            type: array
                            items:
                              type: string
                              maxLength: 63
                bundles:
                  minItems: 1
                  maxItems: 32
                  type: array
                  description: The Bundles that provide the add-on. Each cluster gets the first entry whose range includes its Kubernetes version.
                  items:
                    type: object
                    required:
                      - name
                    properties:
                      name:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        description: The name of a Bundle in this namespace.
                      kubernetes:
                        description: The range of Kubernetes versions that this Bundle is used for, such as `>=1.31 <1.35`. The default is the range in its Bundlefile, or all versions if it has none.
                        type: string
                        minLength: 1
                        maxLength: 256
                      path:
                        description: Applies only this folder or file of the bundle. The default is the whole bundle.
                        type: string
                        maxLength: 1024
                      variables:
                        description: Values for the bundle's variables. They take precedence over `variablesFrom`, the built-in variables and the Bundlefile's defaults.
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys:
                          - name
                        maxItems: 1000
                        type: array
                        items:
                          type: object
                          required:
                            - name
                          oneOf:
                            - required:
                                - value
                            - required:
                                - expression
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[A-Za-z0-9_]+$
                              description: The variable's name.
                            value:
                              description: The value, as a string or in the variable's declared type. The value may use built-in variables. Set either `value` or `expression`.
                              x-kubernetes-preserve-unknown-fields: true
                            expression:
                              description: A CEL expression that computes the value from the Cluster API objects `cluster`, `controlPlane` and `infrastructure`.
                              type: string
                              minLength: 1
                              maxLength: 4096
                      helm:
                        description: Settings for a bundle that contains a Helm chart. The Helm release namespace is `defaultNamespace`.
                        type: object
                        properties:
                          releaseName:
                            description: The Helm release name. The default is the deployment's `instance`.
                            type: string
                            maxLength: 253
                            pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                          values:
                            description: Values for the chart. They take precedence over `valuesFrom`. Variables are replaced in both.
                            x-kubernetes-preserve-unknown-fields: true
                            type: object
                            properties: {}
                          valuesFrom:
                            description: ConfigMaps and Secrets that contain values files. Later entries override earlier entries.
                            maxItems: 16
                            type: array
                            items:
                              type: object
                              x-kubernetes-validations:
                                - rule: has(self.secretRef) != has(self.configMapRef)
                                  message: set either secretRef or configMapRef
                              properties:
                                secretRef:
                                  description: The Secret to read. Set either `secretRef` or `configMapRef`.
                                  type: object
                                  required:
                                    - name
                                  properties:
                                    name:
                                      type: string
                                      maxLength: 253
                                      pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                      description: The name of an object in the same namespace. The name may use built-in variables.
                                configMapRef:
                                  description: The ConfigMap to read.
                                  type: object
                                  required:
                                    - name
                                  properties:
                                    name:
                                      type: string
                                      maxLength: 253
                                      pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                      description: The name of an object in the same namespace. The name may use built-in variables.
                                optional:
                                  description: If true, this source is skipped when it does not exist. The default is false.
                                  type: boolean
                                key:
                                  description: The key that contains the values file. The default is `values.yaml`.
                                  type: string
                                  minLength: 1
                                  maxLength: 253
                template:
                  description: The template for the BundleDeployment that the set creates for each cluster.
                  type: object
                  properties:
                    metadata:
                      description: Metadata for each deployment.
                      type: object
                      properties:
                        labels:
                          description: Labels to add to each deployment.
                          type: object
                          additionalProperties:
                            type: string
                        annotations:
                          description: Annotations to add to each deployment.
                          type: object
                          additionalProperties:
                            type: string
                    spec:
                      description: The spec of each deployment. Takes the fields of a BundleDeployment's spec, except `bundleRef`, `revision`, `instance`, `target` and `suspend`. Here `dependsOn` names BundleSets.
                      type: object
                      x-kubernetes-validations:
                        - rule: (self.mode == 'HandOver') == has(self.handOver)
                          message: mode HandOver needs handOver, and the other modes do not allow it
                      properties:
                        serviceAccountName:
                          description: A ServiceAccount to impersonate in the target cluster, in the namespace that has the same name as the deployment's. By default the kubeconfig's own user is used; for a `local` target the default is `default`.
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        inventoryNamespace:
                          description: The namespace of the inventory Secret in the target cluster. The default is `kube-system`, or the ServiceAccount's namespace if one is impersonated. The value may use `${CLUSTER_NAME}` and `${CLUSTER_NAMESPACE}`. This field is immutable.
                          type: string
                          maxLength: 63
                          pattern: ^([a-z0-9-]|\$\{CLUSTER_NAME(SPACE)?\})+$
                        path:
                          description: Applies only this folder or file of the bundle. The default is the whole bundle.
                          type: string
                          maxLength: 1024
                        parts:
                          description: Applies only these parts, which the Bundlefile defines. The default is the whole bundle.
                          minItems: 1
                          maxItems: 100
                          type: array
                          items:
                            type: string
                            maxLength: 63
                            pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                        substitution:
                          type: string
                          enum:
                            - declared
                            - all
                          description: Which placeholders are replaced. `declared` replaces only variables that are declared in the Bundlefile or given a value. `all` treats every placeholder as a variable, as clusterctl does.
                        variables:
                          description: Values for the bundle's variables. They take precedence over `variablesFrom`, the built-in variables and the Bundlefile's defaults.
                          x-kubernetes-list-type: map
                          x-kubernetes-list-map-keys:
                            - name
                          maxItems: 1000
                          type: array
                          items:
                            type: object
                            required:
                              - name
                            oneOf:
                              - required:
                                  - value
                              - required:
                                  - expression
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[A-Za-z0-9_]+$
                                description: The variable's name.
                              value:
                                description: The value, as a string or in the variable's declared type. The value may use built-in variables. Set either `value` or `expression`.
                                x-kubernetes-preserve-unknown-fields: true
                              expression:
                                description: A CEL expression that computes the value from the Cluster API objects `cluster`, `controlPlane` and `infrastructure`.
                                type: string
                                minLength: 1
                                maxLength: 4096
                        variablesFrom:
                          description: ConfigMaps and Secrets in which each key sets a variable. Later entries override earlier entries, and `variables` overrides all of them.
                          maxItems: 64
                          type: array
                          items:
                            type: object
                            x-kubernetes-validations:
                              - rule: has(self.secretRef) != has(self.configMapRef)
                                message: set either secretRef or configMapRef
                            properties:
                              secretRef:
                                description: The Secret to read. Set either `secretRef` or `configMapRef`.
                                type: object
                                required:
                                  - name
                                properties:
                                  name:
                                    type: string
                                    maxLength: 253
                                    pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                    description: The name of an object in the same namespace. The name may use built-in variables.
                              configMapRef:
                                description: The ConfigMap to read.
                                type: object
                                required:
                                  - name
                                properties:
                                  name:
                                    type: string
                                    maxLength: 253
                                    pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                    description: The name of an object in the same namespace. The name may use built-in variables.
                              optional:
                                description: If true, this source is skipped when it does not exist. The default is false.
                                type: boolean
                        secrets:
                          description: Secrets to copy from this namespace to the target cluster. A copy is updated when its source changes.
                          maxItems: 64
                          type: array
                          items:
                            type: object
                            required:
                              - from
                              - to
                            properties:
                              from:
                                type: string
                                maxLength: 253
                                pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                description: The name of the Secret to copy, in this namespace. The name may use built-in variables.
                              to:
                                type: object
                                description: Where the copy is created in the target cluster.
                                properties:
                                  namespace:
                                    description: The namespace of the copy. The default is `defaultNamespace`.
                                    type: string
                                    maxLength: 253
                                    pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                  name:
                                    description: The name of the copy. The default is the name of the source Secret.
                                    type: string
                                    maxLength: 253
                                    pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                        objects:
                          description: Additional Kubernetes objects to apply together with the bundle's objects.
                          maxItems: 64
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties: {}
                        patches:
                          description: Patches to apply to the objects, written as in a kustomization. They are applied after variables are replaced.
                          maxItems: 256
                          type: array
                          items:
                            type: object
                            required:
                              - patch
                            properties:
                              patch:
                                type: string
                                minLength: 1
                                maxLength: 262144
                                description: A strategic merge patch or a JSON Patch, written as YAML. The patch may use variables.
                              target:
                                description: Selects the objects to patch. The default is the object that the patch itself names.
                                type: object
                                properties:
                                  group:
                                    description: A regular expression that must match the whole API group.
                                    type: string
                                    maxLength: 1024
                                  version:
                                    description: A regular expression that must match the whole API version, without the group.
                                    type: string
                                    maxLength: 1024
                                  kind:
                                    description: A regular expression that must match the whole kind.
                                    type: string
                                    maxLength: 1024
                                  name:
                                    description: A regular expression that must match the whole name.
                                    type: string
                                    maxLength: 1024
                                  namespace:
                                    description: A regular expression that must match the whole namespace, as it is written in the manifest.
                                    type: string
                                    maxLength: 1024
                                  labelSelector:
                                    description: A label selector, in the syntax of kubectl's `--selector`.
                                    type: string
                                    maxLength: 1024
                                  annotationSelector:
                                    description: A selector for annotations, in the same syntax as `labelSelector`.
                                    type: string
                                    maxLength: 1024
                        imageMirrors:
                          description: Rewrites container image names to use a mirror. If several entries match an image, the one with the longest `from` is used.
                          maxItems: 256
                          type: array
                          items:
                            type: object
                            required:
                              - from
                              - to
                            properties:
                              from:
                                type: string
                                maxLength: 256
                                pattern: ^([\w.:-]|\$\{\w+\})+(\/([\w.-]|\$\{\w+\})+)*\/?$
                                description: The registry or repository prefix to replace, such as `quay.io`.
                              to:
                                type: string
                                maxLength: 256
                                pattern: ^([\w.:-]|\$\{\w+\})+(\/([\w.-]|\$\{\w+\})+)*\/?$
                                description: The prefix to use instead, such as `mirror.site/quay`.
                        defaultNamespace:
                          description: The namespace for namespaced objects whose manifest does not set one. The default is `default`.
                          type: string
                          maxLength: 253
                          pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                        createNamespace:
                          description: If true, creates `defaultNamespace` when it does not exist. That Namespace is never updated or deleted. The default is false.
                          type: boolean
                        helm:
                          description: Settings for a bundle that contains a Helm chart. The Helm release namespace is `defaultNamespace`.
                          type: object
                          properties:
                            releaseName:
                              description: The Helm release name. The default is the deployment's `instance`.
                              type: string
                              maxLength: 253
                              pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                            values:
                              description: Values for the chart. They take precedence over `valuesFrom`. Variables are replaced in both.
                              x-kubernetes-preserve-unknown-fields: true
                              type: object
                              properties: {}
                            valuesFrom:
                              description: ConfigMaps and Secrets that contain values files. Later entries override earlier entries.
                              maxItems: 16
                              type: array
                              items:
                                type: object
                                x-kubernetes-validations:
                                  - rule: has(self.secretRef) != has(self.configMapRef)
                                    message: set either secretRef or configMapRef
                                properties:
                                  secretRef:
                                    description: The Secret to read. Set either `secretRef` or `configMapRef`.
                                    type: object
                                    required:
                                      - name
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                        description: The name of an object in the same namespace. The name may use built-in variables.
                                  configMapRef:
                                    description: The ConfigMap to read.
                                    type: object
                                    required:
                                      - name
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                        description: The name of an object in the same namespace. The name may use built-in variables.
                                  optional:
                                    description: If true, this source is skipped when it does not exist. The default is false.
                                    type: boolean
                                  key:
                                    description: The key that contains the values file. The default is `values.yaml`.
                                    type: string
                                    minLength: 1
                                    maxLength: 253
                        provisioner:
                          default: apply
                          description: "The controller that applies the objects: `apply` is kubebundle itself, `flux` is Flux, and any other name refers to an external controller. This field is immutable."
                          type: string
                          minLength: 1
                          maxLength: 253
                        dependsOn:
                          description: The deployments that this deployment depends on. A new revision or spec is applied only after they are Ready, and they are uninstalled after this deployment. Drift repair does not wait for them.
                          maxItems: 32
                          type: array
                          items:
                            type: object
                            required:
                              - name
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: The name of a BundleDeployment in this namespace. In a BundleSet, the name of another BundleSet.
                              until:
                                description: What to wait for. `Ready`, the default, waits until the dependency is applied and healthy. `Applied` does not wait for health.
                                type: string
                                enum:
                                  - Ready
                                  - Applied
                              version:
                                description: A semver range. The deployment waits until the dependency's `status.appliedVersion` is in this range.
                                type: string
                                minLength: 1
                                maxLength: 256
                              optional:
                                description: If true, the dependency is skipped when it does not exist. The default is false.
                                type: boolean
                        mode:
                          default: Reconcile
                          description: How long the deployment manages its objects. `Reconcile` manages them permanently. `InstallOnce` stops after the deployment is first Ready. `HandOver` stops for each object when another tool takes it over.
                          type: string
                          enum:
                            - Reconcile
                            - InstallOnce
                            - HandOver
                        handOver:
                          description: Settings for the mode `HandOver`. Required in that mode, and not allowed in the others.
                          type: object
                          required:
                            - managers
                          properties:
                            managers:
                              minItems: 1
                              maxItems: 16
                              type: array
                              description: The field managers of the tool that takes over. An object is handed over once one of them has written to it.
                              items:
                                type: string
                                minLength: 1
                                maxLength: 128
                            except:
                              description: Selects objects that are never handed over. The deployment keeps reconciling them.
                              maxItems: 64
                              type: array
                              items:
                                type: object
                                properties:
                                  group:
                                    description: A regular expression that must match the whole API group.
                                    type: string
                                    maxLength: 1024
                                  version:
                                    description: A regular expression that must match the whole API version, without the group.
                                    type: string
                                    maxLength: 1024
                                  kind:
                                    description: A regular expression that must match the whole kind.
                                    type: string
                                    maxLength: 1024
                                  name:
                                    description: A regular expression that must match the whole name.
                                    type: string
                                    maxLength: 1024
                                  namespace:
                                    description: A regular expression that must match the whole namespace, as it is written in the manifest.
                                    type: string
                                    maxLength: 1024
                                  labelSelector:
                                    description: A label selector, in the syntax of kubectl's `--selector`.
                                    type: string
                                    maxLength: 1024
                                  annotationSelector:
                                    description: A selector for annotations, in the same syntax as `labelSelector`.
                                    type: string
                                    maxLength: 1024
                        ignoreFields:
                          description: Fields that are set when an object is created, and that keep their live values afterwards. Use this for fields that another controller changes.
                          maxItems: 64
                          type: array
                          items:
                            type: object
                            required:
                              - paths
                            properties:
                              target:
                                description: Selects the objects whose fields are ignored. The default is all objects.
                                type: object
                                properties:
                                  group:
                                    description: A regular expression that must match the whole API group.
                                    type: string
                                    maxLength: 1024
                                  version:
                                    description: A regular expression that must match the whole API version, without the group.
                                    type: string
                                    maxLength: 1024
                                  kind:
                                    description: A regular expression that must match the whole kind.
                                    type: string
                                    maxLength: 1024
                                  name:
                                    description: A regular expression that must match the whole name.
                                    type: string
                                    maxLength: 1024
                                  namespace:
                                    description: A regular expression that must match the whole namespace, as it is written in the manifest.
                                    type: string
                                    maxLength: 1024
                                  labelSelector:
                                    description: A label selector, in the syntax of kubectl's `--selector`.
                                    type: string
                                    maxLength: 1024
                                  annotationSelector:
                                    description: A selector for annotations, in the same syntax as `labelSelector`.
                                    type: string
                                    maxLength: 1024
                              paths:
                                minItems: 1
                                maxItems: 64
                                type: array
                                description: The fields to ignore, as JSON Pointers such as `/spec/replicas`. `*` matches every item of a list.
                                items:
                                  type: string
                                  maxLength: 1024
                                  pattern: ^(\/[^/]+)+$
                        healthChecks:
                          description: Custom health checks for kinds of objects, in the format of Flux's `healthCheckExprs`.
                          maxItems: 64
                          type: array
                          items:
                            type: object
                            required:
                              - apiVersion
                              - kind
                              - current
                            properties:
                              apiVersion:
                                type: string
                                minLength: 1
                                maxLength: 317
                                description: The API version of the objects to check. Only the group is compared, not the version.
                              kind:
                                type: string
                                minLength: 1
                                maxLength: 63
                                description: The kind of the objects to check.
                              inProgress:
                                description: A CEL expression over the object's top-level fields, evaluated first. True means that the object is still progressing.
                                type: string
                                minLength: 1
                                maxLength: 4096
                              failed:
                                description: A CEL expression, evaluated second. True means that the object has failed.
                                type: string
                                minLength: 1
                                maxLength: 4096
                              current:
                                type: string
                                minLength: 1
                                maxLength: 4096
                                description: A CEL expression, evaluated last. True means that the object is healthy.
                        prune:
                          default: AfterHealthy
                          description: When to delete objects that were removed from the bundle. `AfterHealthy` deletes them once the new revision is applied and healthy. `BeforeApply` deletes them first, which can cause downtime. `Never` keeps them until this field changes or the deployment is deleted.
                          type: string
                          enum:
                            - AfterHealthy
                            - BeforeApply
                            - Never
                        driftDetection:
                          description: When to repair an object that was edited or deleted in the target cluster. `Watch` repairs it immediately, and `Interval` at the next `interval`. The default is `Watch`, or `Interval` with the provisioner `flux`.
                          type: string
                          enum:
                            - Watch
                            - Interval
                        deletionPolicy:
                          default: Delete
                          description: What happens to the applied objects when the deployment is deleted. `Delete` uninstalls them, and `Orphan` leaves them in the cluster.
                          type: string
                          enum:
                            - Delete
                            - Orphan
                        interval:
                          default: 10m
                          description: How often the objects in the target cluster are checked and repaired.
                          type: string
                          maxLength: 32
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          x-kubernetes-validations:
                            - rule: duration(self) >= duration('100ms')
                              message: must be at least 100ms
                        timeout:
                          default: 5m
                          description: How long the deployment may wait for its objects to become healthy without making progress. After that it reports `TimedOut`, and keeps waiting.
                          type: string
                          maxLength: 32
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          x-kubernetes-validations:
                            - rule: duration(self) >= duration('100ms')
                              message: must be at least 100ms
                overrides:
                  description: Changes to the template for groups of clusters. All overrides that match a cluster are applied, in order.
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    required:
                      - clusterSelector
                    properties:
                      clusterSelector:
                        type: object
                        description: Selects the clusters that this override applies to. An empty selector selects all of the set's clusters.
                        properties:
                          matchLabels:
                            description: Labels that a Cluster must have, with these values.
                            type: object
                            additionalProperties:
                              type: string
                              maxLength: 63
                          matchExpressions:
                            description: Label requirements. A Cluster must meet all of them.
                            maxItems: 32
                            type: array
                            items:
                              type: object
                              required:
                                - key
                                - operator
                              x-kubernetes-validations:
                                - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                  message: In and NotIn need values, and the other operators take none
                              properties:
                                key:
                                  type: string
                                  minLength: 1
                                  maxLength: 317
                                  description: The label key.
                                operator:
                                  type: string
                                  enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                  description: How the label is compared with `values`.
                                values:
                                  description: The label values. Required for `In` and `NotIn`, and not allowed for the other operators.
                                  maxItems: 1000
                                  type: array
                                  items:
                                    type: string
                                    maxLength: 63
                      spec:
                        description: The fields to merge into `template.spec`. Takes any of its fields except `inventoryNamespace` and `provisioner`.
                        type: object
                        properties:
                          serviceAccountName:
                            description: A ServiceAccount to impersonate in the target cluster, in the namespace that has the same name as the deployment's. By default the kubeconfig's own user is used; for a `local` target the default is `default`.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          path:
                            description: Applies only this folder or file of the bundle. The default is the whole bundle.
                            type: string
                            maxLength: 1024
                          parts:
                            description: Applies only these parts, which the Bundlefile defines. The default is the whole bundle.
                            minItems: 1
                            maxItems: 100
                            type: array
                            items:
                              type: string
                              maxLength: 63
                              pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                          substitution:
                            type: string
                            enum:
                              - declared
                              - all
                            description: Which placeholders are replaced. `declared` replaces only variables that are declared in the Bundlefile or given a value. `all` treats every placeholder as a variable, as clusterctl does.
                          variables:
                            description: Values for the bundle's variables. They take precedence over `variablesFrom`, the built-in variables and the Bundlefile's defaults.
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                              - name
                            maxItems: 1000
                            type: array
                            items:
                              type: object
                              required:
                                - name
                              oneOf:
                                - required:
                                    - value
                                - required:
                                    - expression
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[A-Za-z0-9_]+$
                                  description: The variable's name.
                                value:
                                  description: The value, as a string or in the variable's declared type. The value may use built-in variables. Set either `value` or `expression`.
                                  x-kubernetes-preserve-unknown-fields: true
                                expression:
                                  description: A CEL expression that computes the value from the Cluster API objects `cluster`, `controlPlane` and `infrastructure`.
                                  type: string
                                  minLength: 1
                                  maxLength: 4096
                          variablesFrom:
                            description: ConfigMaps and Secrets in which each key sets a variable. Later entries override earlier entries, and `variables` overrides all of them.
                            maxItems: 64
                            type: array
                            items:
                              type: object
                              x-kubernetes-validations:
                                - rule: has(self.secretRef) != has(self.configMapRef)
                                  message: set either secretRef or configMapRef
                              properties:
                                secretRef:
                                  description: The Secret to read. Set either `secretRef` or `configMapRef`.
                                  type: object
                                  required:
                                    - name
                                  properties:
                                    name:
                                      type: string
                                      maxLength: 253
                                      pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                      description: The name of an object in the same namespace. The name may use built-in variables.
                                configMapRef:
                                  description: The ConfigMap to read.
                                  type: object
                                  required:
                                    - name
                                  properties:
                                    name:
                                      type: string
                                      maxLength: 253
                                      pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                      description: The name of an object in the same namespace. The name may use built-in variables.
                                optional:
                                  description: If true, this source is skipped when it does not exist. The default is false.
                                  type: boolean
                          secrets:
                            description: Secrets to copy from this namespace to the target cluster. A copy is updated when its source changes.
                            maxItems: 64
                            type: array
                            items:
                              type: object
                              required:
                                - from
                                - to
                              properties:
                                from:
                                  type: string
                                  maxLength: 253
                                  pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                  description: The name of the Secret to copy, in this namespace. The name may use built-in variables.
                                to:
                                  type: object
                                  description: Where the copy is created in the target cluster.
                                  properties:
                                    namespace:
                                      description: The namespace of the copy. The default is `defaultNamespace`.
                                      type: string
                                      maxLength: 253
                                      pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                    name:
                                      description: The name of the copy. The default is the name of the source Secret.
                                      type: string
                                      maxLength: 253
                                      pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                          objects:
                            description: Additional Kubernetes objects to apply together with the bundle's objects.
                            maxItems: 64
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties: {}
                          patches:
                            description: Patches to apply to the objects, written as in a kustomization. They are applied after variables are replaced.
                            maxItems: 256
                            type: array
                            items:
                              type: object
                              required:
                                - patch
                              properties:
                                patch:
                                  type: string
                                  minLength: 1
                                  maxLength: 262144
                                  description: A strategic merge patch or a JSON Patch, written as YAML. The patch may use variables.
                                target:
                                  description: Selects the objects to patch. The default is the object that the patch itself names.
                                  type: object
                                  properties:
                                    group:
                                      description: A regular expression that must match the whole API group.
                                      type: string
                                      maxLength: 1024
                                    version:
                                      description: A regular expression that must match the whole API version, without the group.
                                      type: string
                                      maxLength: 1024
                                    kind:
                                      description: A regular expression that must match the whole kind.
                                      type: string
                                      maxLength: 1024
                                    name:
                                      description: A regular expression that must match the whole name.
                                      type: string
                                      maxLength: 1024
                                    namespace:
                                      description: A regular expression that must match the whole namespace, as it is written in the manifest.
                                      type: string
                                      maxLength: 1024
                                    labelSelector:
                                      description: A label selector, in the syntax of kubectl's `--selector`.
                                      type: string
                                      maxLength: 1024
                                    annotationSelector:
                                      description: A selector for annotations, in the same syntax as `labelSelector`.
                                      type: string
                                      maxLength: 1024
                          imageMirrors:
                            description: Rewrites container image names to use a mirror. If several entries match an image, the one with the longest `from` is used.
                            maxItems: 256
                            type: array
                            items:
                              type: object
                              required:
                                - from
                                - to
                              properties:
                                from:
                                  type: string
                                  maxLength: 256
                                  pattern: ^([\w.:-]|\$\{\w+\})+(\/([\w.-]|\$\{\w+\})+)*\/?$
                                  description: The registry or repository prefix to replace, such as `quay.io`.
                                to:
                                  type: string
                                  maxLength: 256
                                  pattern: ^([\w.:-]|\$\{\w+\})+(\/([\w.-]|\$\{\w+\})+)*\/?$
                                  description: The prefix to use instead, such as `mirror.site/quay`.
                          defaultNamespace:
                            description: The namespace for namespaced objects whose manifest does not set one. The default is `default`.
                            type: string
                            maxLength: 253
                            pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                          createNamespace:
                            description: If true, creates `defaultNamespace` when it does not exist. That Namespace is never updated or deleted. The default is false.
                            type: boolean
                          helm:
                            description: Settings for a bundle that contains a Helm chart. The Helm release namespace is `defaultNamespace`.
                            type: object
                            properties:
                              releaseName:
                                description: The Helm release name. The default is the deployment's `instance`.
                                type: string
                                maxLength: 253
                                pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                              values:
                                description: Values for the chart. They take precedence over `valuesFrom`. Variables are replaced in both.
                                x-kubernetes-preserve-unknown-fields: true
                                type: object
                                properties: {}
                              valuesFrom:
                                description: ConfigMaps and Secrets that contain values files. Later entries override earlier entries.
                                maxItems: 16
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-validations:
                                    - rule: has(self.secretRef) != has(self.configMapRef)
                                      message: set either secretRef or configMapRef
                                  properties:
                                    secretRef:
                                      description: The Secret to read. Set either `secretRef` or `configMapRef`.
                                      type: object
                                      required:
                                        - name
                                      properties:
                                        name:
                                          type: string
                                          maxLength: 253
                                          pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                          description: The name of an object in the same namespace. The name may use built-in variables.
                                    configMapRef:
                                      description: The ConfigMap to read.
                                      type: object
                                      required:
                                        - name
                                      properties:
                                        name:
                                          type: string
                                          maxLength: 253
                                          pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                          description: The name of an object in the same namespace. The name may use built-in variables.
                                    optional:
                                      description: If true, this source is skipped when it does not exist. The default is false.
                                      type: boolean
                                    key:
                                      description: The key that contains the values file. The default is `values.yaml`.
                                      type: string
                                      minLength: 1
                                      maxLength: 253
                          dependsOn:
                            description: The deployments that this deployment depends on. A new revision or spec is applied only after they are Ready, and they are uninstalled after this deployment. Drift repair does not wait for them.
                            maxItems: 32
                            type: array
                            items:
                              type: object
                              required:
                                - name
                              properties:
                                name:
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  description: The name of a BundleDeployment in this namespace. In a BundleSet, the name of another BundleSet.
                                until:
                                  description: What to wait for. `Ready`, the default, waits until the dependency is applied and healthy. `Applied` does not wait for health.
                                  type: string
                                  enum:
                                    - Ready
                                    - Applied
                                version:
                                  description: A semver range. The deployment waits until the dependency's `status.appliedVersion` is in this range.
                                  type: string
                                  minLength: 1
                                  maxLength: 256
                                optional:
                                  description: If true, the dependency is skipped when it does not exist. The default is false.
                                  type: boolean
                          mode:
                            type: string
                            enum:
                              - Reconcile
                              - InstallOnce
                              - HandOver
                          handOver:
                            description: Settings for the mode `HandOver`. Required in that mode, and not allowed in the others.
                            type: object
                            required:
                              - managers
                            properties:
                              managers:
                                minItems: 1
                                maxItems: 16
                                type: array
                                description: The field managers of the tool that takes over. An object is handed over once one of them has written to it.
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 128
                              except:
                                description: Selects objects that are never handed over. The deployment keeps reconciling them.
                                maxItems: 64
                                type: array
                                items:
                                  type: object
                                  properties:
                                    group:
                                      description: A regular expression that must match the whole API group.
                                      type: string
                                      maxLength: 1024
                                    version:
                                      description: A regular expression that must match the whole API version, without the group.
                                      type: string
                                      maxLength: 1024
                                    kind:
                                      description: A regular expression that must match the whole kind.
                                      type: string
                                      maxLength: 1024
                                    name:
                                      description: A regular expression that must match the whole name.
                                      type: string
                                      maxLength: 1024
                                    namespace:
                                      description: A regular expression that must match the whole namespace, as it is written in the manifest.
                                      type: string
                                      maxLength: 1024
                                    labelSelector:
                                      description: A label selector, in the syntax of kubectl's `--selector`.
                                      type: string
                                      maxLength: 1024
                                    annotationSelector:
                                      description: A selector for annotations, in the same syntax as `labelSelector`.
                                      type: string
                                      maxLength: 1024
                          ignoreFields:
                            description: Fields that are set when an object is created, and that keep their live values afterwards. Use this for fields that another controller changes.
                            maxItems: 64
                            type: array
                            items:
                              type: object
                              required:
                                - paths
                              properties:
                                target:
                                  description: Selects the objects whose fields are ignored. The default is all objects.
                                  type: object
                                  properties:
                                    group:
                                      description: A regular expression that must match the whole API group.
                                      type: string
                                      maxLength: 1024
                                    version:
                                      description: A regular expression that must match the whole API version, without the group.
                                      type: string
                                      maxLength: 1024
                                    kind:
                                      description: A regular expression that must match the whole kind.
                                      type: string
                                      maxLength: 1024
                                    name:
                                      description: A regular expression that must match the whole name.
                                      type: string
                                      maxLength: 1024
                                    namespace:
                                      description: A regular expression that must match the whole namespace, as it is written in the manifest.
                                      type: string
                                      maxLength: 1024
                                    labelSelector:
                                      description: A label selector, in the syntax of kubectl's `--selector`.
                                      type: string
                                      maxLength: 1024
                                    annotationSelector:
                                      description: A selector for annotations, in the same syntax as `labelSelector`.
                                      type: string
                                      maxLength: 1024
                                paths:
                                  minItems: 1
                                  maxItems: 64
                                  type: array
                                  description: The fields to ignore, as JSON Pointers such as `/spec/replicas`. `*` matches every item of a list.
                                  items:
                                    type: string
                                    maxLength: 1024
                                    pattern: ^(\/[^/]+)+$
                          healthChecks:
                            description: Custom health checks for kinds of objects, in the format of Flux's `healthCheckExprs`.
                            maxItems: 64
                            type: array
                            items:
                              type: object
                              required:
                                - apiVersion
                                - kind
                                - current
                              properties:
                                apiVersion:
                                  type: string
                                  minLength: 1
                                  maxLength: 317
                                  description: The API version of the objects to check. Only the group is compared, not the version.
                                kind:
                                  type: string
                                  minLength: 1
                                  maxLength: 63
                                  description: The kind of the objects to check.
                                inProgress:
                                  description: A CEL expression over the object's top-level fields, evaluated first. True means that the object is still progressing.
                                  type: string
                                  minLength: 1
                                  maxLength: 4096
                                failed:
                                  description: A CEL expression, evaluated second. True means that the object has failed.
                                  type: string
                                  minLength: 1
                                  maxLength: 4096
                                current:
                                  type: string
                                  minLength: 1
                                  maxLength: 4096
                                  description: A CEL expression, evaluated last. True means that the object is healthy.
                          prune:
                            type: string
                            enum:
                              - AfterHealthy
                              - BeforeApply
                              - Never
                          driftDetection:
                            description: When to repair an object that was edited or deleted in the target cluster. `Watch` repairs it immediately, and `Interval` at the next `interval`. The default is `Watch`, or `Interval` with the provisioner `flux`.
                            type: string
                            enum:
                              - Watch
                              - Interval
                          deletionPolicy:
                            type: string
                            enum:
                              - Delete
                              - Orphan
                          interval:
                            type: string
                            maxLength: 32
                            pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                            x-kubernetes-validations:
                              - rule: duration(self) >= duration('100ms')
                                message: must be at least 100ms
                          timeout:
                            type: string
                            maxLength: 32
                            pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                            x-kubernetes-validations:
                              - rule: duration(self) >= duration('100ms')
                                message: must be at least 100ms
                      hold:
                        description: If true, the selected clusters stay on their current release, and rollouts continue without them.
                        type: boolean
                onUnselect:
                  default: Orphan
                  description: What happens to the add-on in a cluster that stops matching `clusterSelector`. `Orphan` leaves it running, and `Delete` uninstalls it.
                  type: string
                  enum:
                    - Orphan
                    - Delete
                rollout:
                  description: Controls how a new release is rolled out to the clusters. A release consists of the template, the overrides and the Bundles' revisions.
                  type: object
                  properties:
                    maxUnavailable:
                      description: How many clusters may be updating at the same time, as a number or a percentage. The default is 10%. A percentage is rounded down, but to at least one cluster.
                      anyOf:
                        - type: integer
                        - type: string
                      x-kubernetes-int-or-string: true
                      maxLength: 4
                      x-kubernetes-validations:
                        - rule: "type(self) == int ? self > 0 : self.matches('^(100|[1-9][0-9]?)%$')"
                          message: must be a positive number, or a percentage from 1% to 100%
                    stages:
                      description: Groups of clusters that are updated in this order. A cluster belongs to the first stage that selects it. Clusters that no stage selects are updated last.
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - name
                      maxItems: 32
                      type: array
                      items:
                        type: object
                        required:
                          - name
                          - clusterSelector
                        properties:
                          name:
                            type: string
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            description: The stage's name, which must be unique in the set.
                          clusterSelector:
                            type: object
                            description: Selects the stage's clusters. An empty selector selects all clusters that are in no earlier stage.
                            properties:
                              matchLabels:
                                description: Labels that a Cluster must have, with these values.
                                type: object
                                additionalProperties:
                                  type: string
                                  maxLength: 63
                              matchExpressions:
                                description: Label requirements. A Cluster must meet all of them.
                                maxItems: 32
                                type: array
                                items:
                                  type: object
                                  required:
                                    - key
                                    - operator
                                  x-kubernetes-validations:
                                    - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                      message: In and NotIn need values, and the other operators take none
                                  properties:
                                    key:
                                      type: string
                                      minLength: 1
                                      maxLength: 317
                                      description: The label key.
                                    operator:
                                      type: string
                                      enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                      description: How the label is compared with `values`.
                                    values:
                                      description: The label values. Required for `In` and `NotIn`, and not allowed for the other operators.
                                      maxItems: 1000
                                      type: array
                                      items:
                                        type: string
                                        maxLength: 63
                          soak:
                            description: How long the stage's clusters must stay healthy before the next stage starts. By default there is no wait.
                            type: string
                            maxLength: 32
                            pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                            x-kubernetes-validations:
                              - rule: duration(self) >= duration('100ms')
                                message: must be at least 100ms
                          approval:
                            description: "`Manual` waits for `bundle approve` before this stage starts. The default is `Automatic`."
                            type: string
                            enum:
                              - Automatic
                              - Manual
                    windows:
                      description: Maintenance windows. A cluster's update starts only while one of them is open; first installs and rollbacks do not wait. By default an update may start at any time.
                      maxItems: 32
                      type: array
                      items:
                        type: object
                        required:
                          - schedule
                          - duration
                        properties:
                          schedule:
                            type: string
                            minLength: 1
                            maxLength: 256
                            description: When the window opens, as a cron expression with five fields, such as `0 2 * * 6`.
                          duration:
                            type: string
                            maxLength: 32
                            pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                            description: How long the window stays open.
                            x-kubernetes-validations:
                              - rule: duration(self) >= duration('100ms')
                                message: must be at least 100ms
                          timeZone:
                            description: The time zone of `schedule`, such as `Europe/Berlin`. The default is UTC.
                            type: string
                            minLength: 1
                            maxLength: 64
                    rollback:
                      description: If true, a failed rollout returns the updated clusters to their last healthy release. By default the rollout only stops.
                      type: boolean
                lifecycle:
                  description: Lets the add-on take part in the upgrades and deletion of its clusters. A change to these settings takes effect immediately, without a rollout.
                  type: object
                  properties:
                    gateUpgrades:
                      description: If true, blocks a Kubernetes upgrade while the set has no usable Bundle for the new version. After the control plane is upgraded, blocks the workers' upgrade until the add-on is healthy. Needs the runtime extension.
                      type: boolean
                    deleteBeforeCluster:
                      description: If true, uninstalls the add-on before Cluster API deletes the cluster, regardless of `deletionPolicy`. Needs the runtime extension.
                      type: boolean
                    reportAvailability:
                      description: If true, the Cluster's condition `AddonsReady` is True only while this add-on is Ready in that cluster.
                      type: boolean
                    nodeLeases:
                      description: If true, Cluster API does not remediate a Machine while its node's maintenance Lease is held. This is always enabled in a cluster that has a Machine hook.
                      type: boolean
                    timeout:
                      default: 30m
                      description: How long one lifecycle hold may block an upgrade, a Cluster's deletion or a Machine's deletion.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('100ms')
                          message: must be at least 100ms
                    onTimeout:
                      default: Proceed
                      description: What happens when a lifecycle hold exceeds `timeout`. `Proceed` unblocks the operation, and `Hold` keeps blocking it.
                      type: string
                      enum:
                        - Proceed
                        - Hold
                interval:
                  default: 10m
                  description: How often the set is reconciled when nothing changes. Every change also starts a reconcile.
                  type: string
                  maxLength: 32
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                  x-kubernetes-validations:
                    - rule: duration(self) >= duration('100ms')
                      message: must be at least 100ms
            status:
              type: object
              properties:
                observedGeneration:
                  description: The generation of the spec that this status describes.
                  type: integer
                  format: int64
                lastHandledReconcileAt:
                  description: The last value of the annotation `reconcile.fluxcd.io/requestedAt` that the controller has handled.
                  type: string
                conditions:
                  description: The resource's conditions. Ready, Reconciling and Stalled follow the kstatus conventions.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  type: array
                  items:
                    type: object
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      observedGeneration:
                        type: integer
                        format: int64
                      lastTransitionTime:
                        type: string
                        format: date-time
                clusters:
                  description: A summary of the selected clusters.
                  type: object
                  required:
                    - matched
                    - ready
                    - updated
                    - failed
                  properties:
                    matched:
                      type: integer
                      description: The number of clusters that the set selects.
                      format: int64
                    ready:
                      type: integer
                      description: The number of clusters whose deployment is Ready.
                      format: int64
                    updated:
                      type: integer
                      description: The number of clusters that are up to date with the latest release.
                      format: int64
                    failed:
                      type: integer
                      description: The number of clusters that report a failure.
                      format: int64
                    sample:
                      description: Up to ten clusters that have a problem or are still progressing, with the failed clusters first.
                      type: array
                      items:
                        type: object
                        required:
                          - name
                          - reason
                          - message
                        properties:
                          name:
                            type: string
                            description: The name of the Cluster.
                          reason:
                            type: string
                            description: Why the cluster is listed, as one of the condition reasons.
                          message:
                            type: string
                            description: The details, shortened to 300 characters.
                release:
                  description: The ID of the latest release.
                  type: string
                stableRelease:
                  description: The ID of the last release that completed every stage.
                  type: string
                pendingApprovals:
                  description: The steps that are waiting for `bundle approve`.
                  type: array
                  items:
                    type: object
                    required:
                      - id
                      - message
                    properties:
                      id:
                        type: string
                        description: Identifies exactly this step, so that approving it never approves a different step.
                      message:
                        type: string
                        description: What will happen if the step is approved.
                lifecycle:
                  description: The lifecycle holds of this set, and the clusters that do not support its lifecycle hooks.
                  type: object
                  required:
                    - held
                    - unsupported
                  properties:
                    held:
                      type: integer
                      description: The number of upgrades, Cluster deletions and Machine deletions that this set is blocking.
                      format: int64
                    holds:
                      description: Up to ten active lifecycle holds. Each message explains how to lift the hold.
                      type: array
                      items:
                        type: object
                        required:
                          - cluster
                          - hook
                          - since
                          - message
                        properties:
                          cluster:
                            type: string
                            description: The name of the Cluster.
                          machine:
                            description: The name of the Machine, if a Machine's deletion is blocked.
                            type: string
                          hook:
                            type: string
                            description: The Runtime SDK hook, or the point in a Machine's deletion, that is blocked.
                          since:
                            type: string
                            description: When the hold started.
                          message:
                            type: string
                            description: Why the operation is blocked, and how to unblock it.
                    unsupported:
                      type: integer
                      description: The number of clusters for which Cluster API cannot call a lifecycle hook that the set asks for.
                      format: int64
                    whyUnsupported:
                      description: Explains why the hook cannot be called.
                      type: string
                leftBehindOnMove:
                  description: Up to twenty Secrets and ConfigMaps that the set refers to and that `clusterctl move` would not move.
                  type: array
                  items:
                    type: string
              default:
                observedGeneration: -1
