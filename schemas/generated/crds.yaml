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
          description: An OCI artifact that is pulled, checked, unpacked and served over HTTP as a tar.gz.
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
                  message: give either layerSelector or format
                - rule: "!has(self.ignore) || !has(self.layerSelector) || !has(self.layerSelector.operation) || self.layerSelector.operation != 'copy'"
                  message: ignore cannot change a layer that is copied
                - rule: "!has(self.provider) || self.provider == 'generic' || !(has(self.secretRef) || has(self.serviceAccountName))"
                  message: a cloud provider uses the controller's own identity, not secretRef or serviceAccountName
              properties:
                suspend:
                  description: Stops reconciling, and leaves everything as it is.
                  type: boolean
                url:
                  type: string
                  maxLength: 2048
                  pattern: ^(oci:\/\/|oci-layout:).
                  description: The repository, as `oci://host/repo`, with no tag or digest.
                  x-kubernetes-validations:
                    - rule: self.matches('^oci://[^/@ ]+/[^:@ ]+$')
                      message: must be oci://host/repo; a tag or digest belongs in spec.ref
                ref:
                  description: What to pull. The default is the tag `latest`.
                  type: object
                  x-kubernetes-validations:
                    - rule: has(self.semver) || !has(self.semverFilter)
                      message: semverFilter needs semver
                  properties:
                    digest:
                      description: A manifest digest. It wins over the other fields.
                      type: string
                      pattern: ^sha256:[0-9a-f]{64}$
                    semver:
                      description: A range, such as `3.31.x`. The highest tag in it is taken. It wins over `tag`.
                      type: string
                      minLength: 1
                      maxLength: 256
                    semverFilter:
                      description: Only tags that match this regular expression count for `semver`.
                      type: string
                      minLength: 1
                      maxLength: 1024
                    tag:
                      description: A tag, followed as it moves.
                      type: string
                      pattern: ^[a-zA-Z0-9_][a-zA-Z0-9._-]{0,127}$
                interval:
                  default: 5m
                  description: How often the registry is asked for a change.
                  type: string
                  maxLength: 32
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                  x-kubernetes-validations:
                    - rule: duration(self) >= duration('100ms')
                      message: must be at least 100ms
                insecure:
                  description: Speaks plain HTTP to the registry.
                  type: boolean
                timeout:
                  default: 60s
                  description: How long one check, with its download, may take.
                  type: string
                  maxLength: 32
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                  x-kubernetes-validations:
                    - rule: duration(self) >= duration('100ms')
                      message: must be at least 100ms
                format:
                  description: The unpack driver. The default, `auto`, goes by the media types.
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
                  description: Takes one tar.gz layer, as Flux does, in place of a driver.
                  type: object
                  properties:
                    mediaType:
                      description: The first layer of this type. The default is the first of all.
                      type: string
                      maxLength: 256
                    operation:
                      description: "`copy` serves the layer's own bytes. The default is `extract`."
                      type: string
                      enum:
                        - extract
                        - copy
                ignore:
                  description: Files to leave out, in the syntax of .gitignore.
                  type: string
                  maxLength: 65536
                provider:
                  description: Logs in with the controller's cloud identity, unless it is `generic`.
                  type: string
                  enum:
                    - generic
                    - aws
                    - azure
                    - gcp
                secretRef:
                  description: "A pull Secret: `.dockerconfigjson`, or `username` and `password`."
                  type: object
                  required:
                    - name
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: A name in the same namespace.
                serviceAccountName:
                  description: A ServiceAccount whose `imagePullSecrets` are tried after `secretRef`.
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                certSecretRef:
                  description: A Secret with `ca.crt`, or `tls.crt` and `tls.key`, or all three.
                  type: object
                  required:
                    - name
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: A name in the same namespace.
                proxySecretRef:
                  description: A Secret with a proxy's `address`, and maybe `username` and `password`.
                  type: object
                  required:
                    - name
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: A name in the same namespace.
                verify:
                  description: Serves only what has a trusted cosign signature.
                  type: object
                  x-kubernetes-validations:
                    - rule: has(self.secretRef) != has(self.matchOIDCIdentity)
                      message: give either secretRef or matchOIDCIdentity
                    - rule: "!has(self.trustedRootSecretRef) || has(self.matchOIDCIdentity)"
                      message: trustedRootSecretRef goes with matchOIDCIdentity
                  properties:
                    provider:
                      default: cosign
                      description: The kind of signature.
                      type: string
                      enum:
                        - cosign
                    secretRef:
                      description: A Secret in which every key named `*.pub` is a trusted public key.
                      type: object
                      required:
                        - name
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: A name in the same namespace.
                    matchOIDCIdentity:
                      description: The identities whose keyless signatures are trusted.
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
                            description: A regular expression.
                          subject:
                            type: string
                            minLength: 1
                            maxLength: 1024
                            description: A regular expression.
                    trustedRootSecretRef:
                      description: A Secret with `trusted_root.json`. The default is the public Sigstore instance.
                      type: object
                      required:
                        - name
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: A name in the same namespace.
            status:
              type: object
              properties:
                observedGeneration:
                  description: The generation that this status describes.
                  type: integer
                  format: int64
                lastHandledReconcileAt:
                  description: The last `requestedAt` value acted on.
                  type: string
                conditions:
                  description: Ready, Reconciling and Stalled, with kstatus's meaning.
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
                  description: The last good artifact. A failure leaves it in service.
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
                      description: Where the tar.gz is served.
                    path:
                      type: string
                      description: The URL's path, without its first slash.
                    digest:
                      type: string
                      description: The digest of the served bytes.
                    revision:
                      type: string
                      description: "`TAG@MANIFEST_DIGEST`, or the digest alone when one was asked for."
                    size:
                      type: integer
                      description: The size of the served file, in bytes.
                      format: int64
                    lastUpdateTime:
                      type: string
                      format: date-time
                      description: When this revision was first served.
                    metadata:
                      description: The OCI manifest's annotations.
                      type: object
                      additionalProperties:
                        type: string
                resolvedFrom:
                  description: The url and ref that gave the artifact. After a failure they may be older than the spec.
                  type: object
                  required:
                    - url
                    - ref
                  properties:
                    url:
                      type: string
                    ref:
                      type: object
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
          description: One Bundle, kept applied in one cluster.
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
                  message: mode HandOver and handOver go together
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
                  description: Stops reconciling, and leaves everything as it is.
                  type: boolean
                bundleRef:
                  type: object
                  required:
                    - name
                  description: The Bundle to apply.
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: A name in the same namespace.
                revision:
                  description: Applies this revision of the Bundle, not its latest.
                  type: string
                  maxLength: 256
                  pattern: ^([\w.+-]+@)?sha(256:[0-9a-f]{64}|512:[0-9a-f]{128})$
                target:
                  type: object
                  description: The cluster to apply it to. Immutable.
                  x-kubernetes-validations:
                    - rule: "[has(self.cluster), has(self.kubeConfig), has(self.local)].exists_one(given, given)"
                      message: give exactly one target
                  properties:
                    cluster:
                      description: A Cluster API Cluster, reached through its kubeconfig Secret.
                      type: object
                      required:
                        - name
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: A name in the same namespace.
                    kubeConfig:
                      description: A kubeconfig with its credentials inline. It may not run a command or name a file.
                      type: object
                      required:
                        - secretRef
                      properties:
                        secretRef:
                          type: object
                          required:
                            - name
                          description: The Secret that holds the kubeconfig.
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: A name in the same namespace.
                            key:
                              description: The default is `value`, then `value.yaml`.
                              type: string
                              minLength: 1
                              maxLength: 253
                    local:
                      description: The management cluster itself, always as a ServiceAccount of this namespace.
                      type: object
                      properties: {}
                serviceAccountName:
                  description: Acts in the target as this ServiceAccount of the deployment's namespace. For `local` the default is `default`.
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                instance:
                  description: The deployment's identity in the target. The default is its name. Immutable.
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                inventoryNamespace:
                  description: Where the inventory Secret is kept in the target. The default is `kube-system`, or the ServiceAccount's namespace. `${CLUSTER_NAME}` and `${CLUSTER_NAMESPACE}` work in it. Immutable.
                  type: string
                  maxLength: 63
                  pattern: ^([a-z0-9-]|\$\{CLUSTER_NAME(SPACE)?\})+$
                path:
                  description: Applies only this folder or file of the bundle.
                  type: string
                  maxLength: 1024
                parts:
                  description: Applies only these parts of the Bundlefile.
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
                  description: "`declared` replaces only declared or given names. `all` takes every placeholder for a variable, as clusterctl does."
                variables:
                  description: Values for the bundle's variables.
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
                      value:
                        description: Text, or a value of the variable's type. Built-in variables work in it.
                        x-kubernetes-preserve-unknown-fields: true
                      expression:
                        description: CEL over `cluster`, `controlPlane` and `infrastructure`.
                        type: string
                        minLength: 1
                        maxLength: 4096
                variablesFrom:
                  description: ConfigMaps and Secrets whose keys are variables. Later ones win, and `variables` wins over all.
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    x-kubernetes-validations:
                      - rule: has(self.secretRef) != has(self.configMapRef)
                        message: give either secretRef or configMapRef
                    properties:
                      secretRef:
                        type: object
                        required:
                          - name
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                            description: A name in the same namespace. Built-in variables work in it.
                      configMapRef:
                        type: object
                        required:
                          - name
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                            description: A name in the same namespace. Built-in variables work in it.
                      optional:
                        description: Goes on without it if it does not exist.
                        type: boolean
                secrets:
                  description: Secrets to copy to the target and keep current.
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
                        description: A Secret in this namespace. Built-in variables work in its name.
                      to:
                        type: object
                        properties:
                          namespace:
                            description: The default is `defaultNamespace`.
                            type: string
                            maxLength: 253
                            pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                          name:
                            description: The default is the same name.
                            type: string
                            maxLength: 253
                            pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                objects:
                  description: More objects to apply with the bundle's.
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties: {}
                patches:
                  description: Changes to the objects, as in a kustomization.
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
                        description: "YAML: a strategic merge patch, or a JSON Patch. Variables work in it."
                      target:
                        description: What to patch. Without it, the object that the patch itself names.
                        type: object
                        properties:
                          group:
                            description: A regular expression for the whole API group.
                            type: string
                            maxLength: 1024
                          version:
                            description: The same, for the version.
                            type: string
                            maxLength: 1024
                          kind:
                            description: The same, for the kind.
                            type: string
                            maxLength: 1024
                          name:
                            description: The same, for the name.
                            type: string
                            maxLength: 1024
                          namespace:
                            description: The same, for the namespace as the manifest gives it.
                            type: string
                            maxLength: 1024
                          labelSelector:
                            description: As kubectl's `--selector`.
                            type: string
                            maxLength: 1024
                          annotationSelector:
                            description: The same, over annotations.
                            type: string
                            maxLength: 1024
                imageMirrors:
                  description: Renames container images. The longest `from` that fits wins.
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
                        description: Such as `quay.io`.
                      to:
                        type: string
                        maxLength: 256
                        pattern: ^([\w.:-]|\$\{\w+\})+(\/([\w.-]|\$\{\w+\})+)*\/?$
                        description: Such as `mirror.site/quay`.
                defaultNamespace:
                  description: For namespaced objects that name none. The default is `default`.
                  type: string
                  maxLength: 253
                  pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                createNamespace:
                  description: Creates `defaultNamespace` if it is missing. It is never changed or deleted.
                  type: boolean
                helm:
                  description: For a bundle that holds a chart. Its release namespace is `defaultNamespace`.
                  type: object
                  properties:
                    releaseName:
                      description: The default is the instance.
                      type: string
                      maxLength: 253
                      pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                    values:
                      description: They win over `valuesFrom`. Variables work in both.
                      x-kubernetes-preserve-unknown-fields: true
                      type: object
                      properties: {}
                    valuesFrom:
                      description: Values files in ConfigMaps and Secrets. Later ones win.
                      maxItems: 16
                      type: array
                      items:
                        type: object
                        x-kubernetes-validations:
                          - rule: has(self.secretRef) != has(self.configMapRef)
                            message: give either secretRef or configMapRef
                        properties:
                          secretRef:
                            type: object
                            required:
                              - name
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                description: A name in the same namespace. Built-in variables work in it.
                          configMapRef:
                            type: object
                            required:
                              - name
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                description: A name in the same namespace. Built-in variables work in it.
                          optional:
                            description: Goes on without it if it does not exist.
                            type: boolean
                          key:
                            description: The default is `values.yaml`.
                            type: string
                            minLength: 1
                            maxLength: 253
                provisioner:
                  default: apply
                  description: "Who applies it: `apply` is kubebundle, `flux` is Flux, and any other name is another controller. Immutable."
                  type: string
                  minLength: 1
                  maxLength: 253
                dependsOn:
                  description: New input waits for these, and they are uninstalled after this one. Repairs do not wait.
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
                        description: A deployment in this namespace.
                      until:
                        description: "`Applied` does not wait for its health. The default is `Ready`."
                        type: string
                        enum:
                          - Ready
                          - Applied
                      version:
                        description: A semver range that its `status.appliedVersion` must be in.
                        type: string
                        minLength: 1
                        maxLength: 256
                      optional:
                        description: Goes on without it if it does not exist.
                        type: boolean
                mode:
                  default: Reconcile
                  description: Whether the objects are kept for good, until their first success, or until another tool has them.
                  type: string
                  enum:
                    - Reconcile
                    - InstallOnce
                    - HandOver
                handOver:
                  description: For the mode `HandOver`.
                  type: object
                  required:
                    - managers
                  properties:
                    managers:
                      minItems: 1
                      maxItems: 16
                      type: array
                      description: The field managers that take over.
                      items:
                        type: string
                        minLength: 1
                        maxLength: 128
                    except:
                      description: Objects that are never handed over.
                      maxItems: 64
                      type: array
                      items:
                        type: object
                        properties:
                          group:
                            description: A regular expression for the whole API group.
                            type: string
                            maxLength: 1024
                          version:
                            description: The same, for the version.
                            type: string
                            maxLength: 1024
                          kind:
                            description: The same, for the kind.
                            type: string
                            maxLength: 1024
                          name:
                            description: The same, for the name.
                            type: string
                            maxLength: 1024
                          namespace:
                            description: The same, for the namespace as the manifest gives it.
                            type: string
                            maxLength: 1024
                          labelSelector:
                            description: As kubectl's `--selector`.
                            type: string
                            maxLength: 1024
                          annotationSelector:
                            description: The same, over annotations.
                            type: string
                            maxLength: 1024
                ignoreFields:
                  description: Fields that are set on creation, and then left to others.
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    required:
                      - paths
                    properties:
                      target:
                        description: Which objects. The default is all.
                        type: object
                        properties:
                          group:
                            description: A regular expression for the whole API group.
                            type: string
                            maxLength: 1024
                          version:
                            description: The same, for the version.
                            type: string
                            maxLength: 1024
                          kind:
                            description: The same, for the kind.
                            type: string
                            maxLength: 1024
                          name:
                            description: The same, for the name.
                            type: string
                            maxLength: 1024
                          namespace:
                            description: The same, for the namespace as the manifest gives it.
                            type: string
                            maxLength: 1024
                          labelSelector:
                            description: As kubectl's `--selector`.
                            type: string
                            maxLength: 1024
                          annotationSelector:
                            description: The same, over annotations.
                            type: string
                            maxLength: 1024
                      paths:
                        minItems: 1
                        maxItems: 64
                        type: array
                        description: JSON Pointers. `*` stands for every item of a list.
                        items:
                          type: string
                          maxLength: 1024
                          pattern: ^(\/[^/]+)+$
                healthChecks:
                  description: Health rules for kinds, as Flux's `healthCheckExprs`.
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
                        description: Only its group counts.
                      kind:
                        type: string
                        minLength: 1
                        maxLength: 63
                      inProgress:
                        description: CEL over the object's top-level fields, tried first.
                        type: string
                        minLength: 1
                        maxLength: 4096
                      failed:
                        description: The same, tried second.
                        type: string
                        minLength: 1
                        maxLength: 4096
                      current:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: The same, tried last. True means healthy.
                prune:
                  default: AfterHealthy
                  description: When objects that have left the bundle are deleted.
                  type: string
                  enum:
                    - AfterHealthy
                    - BeforeApply
                    - Never
                driftDetection:
                  description: Whether an edit in the target is repaired at once, or on the interval. The default is `Watch`, and for Flux `Interval`.
                  type: string
                  enum:
                    - Watch
                    - Interval
                deletionPolicy:
                  default: Delete
                  description: Whether deleting the deployment uninstalls its objects or leaves them.
                  type: string
                  enum:
                    - Delete
                    - Orphan
                interval:
                  default: 10m
                  description: How often the target is checked and repaired.
                  type: string
                  maxLength: 32
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                  x-kubernetes-validations:
                    - rule: duration(self) >= duration('100ms')
                      message: must be at least 100ms
                timeout:
                  default: 5m
                  description: How long a wait for health may go without progress before it counts as failed.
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
                  description: The generation that this status describes.
                  type: integer
                  format: int64
                lastHandledReconcileAt:
                  description: The last `requestedAt` value acted on.
                  type: string
                conditions:
                  description: Ready, Reconciling and Stalled, with kstatus's meaning.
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
                  description: The last revision of which every object was applied.
                  type: string
                appliedVersion:
                  description: "That revision's version: its Bundlefile's, or else its tag."
                  type: string
                appliedGeneration:
                  description: The last generation of which every object was applied.
                  type: integer
                  format: int64
                appliedKubernetesVersion:
                  description: The Kubernetes version for which that was rendered.
                  type: string
                appliedInput:
                  description: A hash of what it took from its cluster, and of the versions of its Secrets and ConfigMaps.
                  type: string
                progress:
                  description: Present while the deployment waits for its objects.
                  type: object
                  required:
                    - input
                    - remaining
                    - availablePods
                    - lastProgressTime
                  properties:
                    input:
                      type: string
                      description: A hash of the content that is awaited.
                    remaining:
                      type: array
                      description: The least work that has remained so far, as counts that are compared in order.
                      items:
                        type: integer
                        format: int64
                    availablePods:
                      type: integer
                      description: The most pods of the current templates that have been available.
                      format: int64
                    lastProgressTime:
                      type: string
                      format: date-time
                      description: When the wait last got closer to its end. `timeout` runs from then.
                soak:
                  description: Present while its set soaks a release in this cluster.
                  type: object
                  required:
                    - id
                    - startTime
                  properties:
                    id:
                      type: string
                      description: The soak, as the annotation `kubebundle.dev/soak` names it.
                    startTime:
                      type: string
                      format: date-time
                      description: When the deployment was first healthy in this soak. Restarts count from then.
                    healthySince:
                      description: The last restart or recovery. The soak's time runs from no earlier.
                      type: string
                      format: date-time
                    checkedUntil:
                      description: The end of the soak, once a reading after it has found all healthy.
                      type: string
                      format: date-time
                    message:
                      description: The pod that disturbed the soak, or why restarts could not be checked.
                      type: string
                    containers:
                      description: Up to twenty containers that have restarted, and how many of those restarts count.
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
                          name:
                            type: string
                          restartCount:
                            type: integer
                            format: int64
                          duringSoak:
                            type: integer
                            format: int64
                history:
                  description: The last ten revisions that were applied, latest first.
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
                      appliedAt:
                        type: string
                        format: date-time
                        description: When all its objects had been accepted.
                      healthy:
                        type: boolean
                        description: Whether it then became Ready.
                pendingApprovals:
                  description: What waits for `bundle approve`.
                  type: array
                  items:
                    type: object
                    required:
                      - id
                      - message
                    properties:
                      id:
                        type: string
                        description: Stands for exactly this step, so that an approval never covers another.
                      message:
                        type: string
                        description: What would happen.
                machineHooks:
                  description: The Jobs that the applied revision runs when a Machine is deleted.
                  type: array
                  items:
                    type: object
                    required:
                      - name
                      - point
                    properties:
                      name:
                        type: string
                        description: Of its Job.
                      point:
                        type: string
                        enum:
                          - pre-drain
                          - pre-terminate
                      after:
                        description: The instances whose hooks go first.
                        type: array
                        items:
                          type: string
                      timeout:
                        type: string
                        maxLength: 32
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        x-kubernetes-validations:
                          - rule: duration(self) >= duration('100ms')
                            message: must be at least 100ms
                      onTimeout:
                        type: string
                        enum:
                          - Proceed
                          - Hold
                holds:
                  description: Up to ten of the holds under way, each with how to lift it.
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
                      machine:
                        type: string
                      hook:
                        type: string
                      since:
                        type: string
                      message:
                        type: string
                artifact:
                  description: "For another controller's provisioner: what it is to apply. Absent while it is to do nothing."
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
                      description: Where the tar.gz is served.
                    path:
                      type: string
                      description: The URL's path, without its first slash.
                    digest:
                      type: string
                      description: The digest of the served bytes.
                    revision:
                      type: string
                      description: "`TAG@MANIFEST_DIGEST`, or the digest alone when one was asked for."
                    size:
                      type: integer
                      description: The size of the served file, in bytes.
                      format: int64
                    lastUpdateTime:
                      type: string
                      format: date-time
                      description: When this revision was first served.
                    metadata:
                      description: The OCI manifest's annotations.
                      type: object
                      additionalProperties:
                        type: string
                attemptedRevision:
                  description: The revision of the last attempt.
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
          description: One add-on across the Cluster API Clusters of its namespace.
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
                  description: Stops reconciling, and leaves everything as it is.
                  type: boolean
                clusterSelector:
                  type: object
                  description: The Clusters of this namespace that get the add-on.
                  x-kubernetes-validations:
                    - rule: (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                      message: may not be empty; select clusters by a label
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 63
                    matchExpressions:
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
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                          values:
                            maxItems: 1000
                            type: array
                            items:
                              type: string
                              maxLength: 63
                bundles:
                  minItems: 1
                  maxItems: 32
                  type: array
                  description: A cluster gets the first that fits its Kubernetes version.
                  items:
                    type: object
                    required:
                      - name
                    properties:
                      name:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        description: A Bundle in this namespace.
                      kubernetes:
                        description: The versions that it is for. The default is its Bundlefile's range, or else all.
                        type: string
                        minLength: 1
                        maxLength: 256
                      path:
                        description: Applies only this folder or file of the bundle.
                        type: string
                        maxLength: 1024
                      variables:
                        description: Values for the bundle's variables.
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
                            value:
                              description: Text, or a value of the variable's type. Built-in variables work in it.
                              x-kubernetes-preserve-unknown-fields: true
                            expression:
                              description: CEL over `cluster`, `controlPlane` and `infrastructure`.
                              type: string
                              minLength: 1
                              maxLength: 4096
                      helm:
                        description: For a bundle that holds a chart. Its release namespace is `defaultNamespace`.
                        type: object
                        properties:
                          releaseName:
                            description: The default is the instance.
                            type: string
                            maxLength: 253
                            pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                          values:
                            description: They win over `valuesFrom`. Variables work in both.
                            x-kubernetes-preserve-unknown-fields: true
                            type: object
                            properties: {}
                          valuesFrom:
                            description: Values files in ConfigMaps and Secrets. Later ones win.
                            maxItems: 16
                            type: array
                            items:
                              type: object
                              x-kubernetes-validations:
                                - rule: has(self.secretRef) != has(self.configMapRef)
                                  message: give either secretRef or configMapRef
                              properties:
                                secretRef:
                                  type: object
                                  required:
                                    - name
                                  properties:
                                    name:
                                      type: string
                                      maxLength: 253
                                      pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                      description: A name in the same namespace. Built-in variables work in it.
                                configMapRef:
                                  type: object
                                  required:
                                    - name
                                  properties:
                                    name:
                                      type: string
                                      maxLength: 253
                                      pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                      description: A name in the same namespace. Built-in variables work in it.
                                optional:
                                  description: Goes on without it if it does not exist.
                                  type: boolean
                                key:
                                  description: The default is `values.yaml`.
                                  type: string
                                  minLength: 1
                                  maxLength: 253
                template:
                  description: What each cluster's deployment starts from.
                  type: object
                  properties:
                    metadata:
                      type: object
                      properties:
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                        annotations:
                          type: object
                          additionalProperties:
                            type: string
                    spec:
                      description: A BundleDeployment's, less `bundleRef`, `revision`, `instance`, `target` and `suspend`. `dependsOn` names BundleSets.
                      type: object
                      x-kubernetes-validations:
                        - rule: (self.mode == 'HandOver') == has(self.handOver)
                          message: mode HandOver and handOver go together
                      properties:
                        serviceAccountName:
                          description: Acts in the target as this ServiceAccount of the deployment's namespace. For `local` the default is `default`.
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        inventoryNamespace:
                          description: Where the inventory Secret is kept in the target. The default is `kube-system`, or the ServiceAccount's namespace. `${CLUSTER_NAME}` and `${CLUSTER_NAMESPACE}` work in it. Immutable.
                          type: string
                          maxLength: 63
                          pattern: ^([a-z0-9-]|\$\{CLUSTER_NAME(SPACE)?\})+$
                        path:
                          description: Applies only this folder or file of the bundle.
                          type: string
                          maxLength: 1024
                        parts:
                          description: Applies only these parts of the Bundlefile.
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
                          description: "`declared` replaces only declared or given names. `all` takes every placeholder for a variable, as clusterctl does."
                        variables:
                          description: Values for the bundle's variables.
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
                              value:
                                description: Text, or a value of the variable's type. Built-in variables work in it.
                                x-kubernetes-preserve-unknown-fields: true
                              expression:
                                description: CEL over `cluster`, `controlPlane` and `infrastructure`.
                                type: string
                                minLength: 1
                                maxLength: 4096
                        variablesFrom:
                          description: ConfigMaps and Secrets whose keys are variables. Later ones win, and `variables` wins over all.
                          maxItems: 64
                          type: array
                          items:
                            type: object
                            x-kubernetes-validations:
                              - rule: has(self.secretRef) != has(self.configMapRef)
                                message: give either secretRef or configMapRef
                            properties:
                              secretRef:
                                type: object
                                required:
                                  - name
                                properties:
                                  name:
                                    type: string
                                    maxLength: 253
                                    pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                    description: A name in the same namespace. Built-in variables work in it.
                              configMapRef:
                                type: object
                                required:
                                  - name
                                properties:
                                  name:
                                    type: string
                                    maxLength: 253
                                    pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                    description: A name in the same namespace. Built-in variables work in it.
                              optional:
                                description: Goes on without it if it does not exist.
                                type: boolean
                        secrets:
                          description: Secrets to copy to the target and keep current.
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
                                description: A Secret in this namespace. Built-in variables work in its name.
                              to:
                                type: object
                                properties:
                                  namespace:
                                    description: The default is `defaultNamespace`.
                                    type: string
                                    maxLength: 253
                                    pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                  name:
                                    description: The default is the same name.
                                    type: string
                                    maxLength: 253
                                    pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                        objects:
                          description: More objects to apply with the bundle's.
                          maxItems: 64
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties: {}
                        patches:
                          description: Changes to the objects, as in a kustomization.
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
                                description: "YAML: a strategic merge patch, or a JSON Patch. Variables work in it."
                              target:
                                description: What to patch. Without it, the object that the patch itself names.
                                type: object
                                properties:
                                  group:
                                    description: A regular expression for the whole API group.
                                    type: string
                                    maxLength: 1024
                                  version:
                                    description: The same, for the version.
                                    type: string
                                    maxLength: 1024
                                  kind:
                                    description: The same, for the kind.
                                    type: string
                                    maxLength: 1024
                                  name:
                                    description: The same, for the name.
                                    type: string
                                    maxLength: 1024
                                  namespace:
                                    description: The same, for the namespace as the manifest gives it.
                                    type: string
                                    maxLength: 1024
                                  labelSelector:
                                    description: As kubectl's `--selector`.
                                    type: string
                                    maxLength: 1024
                                  annotationSelector:
                                    description: The same, over annotations.
                                    type: string
                                    maxLength: 1024
                        imageMirrors:
                          description: Renames container images. The longest `from` that fits wins.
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
                                description: Such as `quay.io`.
                              to:
                                type: string
                                maxLength: 256
                                pattern: ^([\w.:-]|\$\{\w+\})+(\/([\w.-]|\$\{\w+\})+)*\/?$
                                description: Such as `mirror.site/quay`.
                        defaultNamespace:
                          description: For namespaced objects that name none. The default is `default`.
                          type: string
                          maxLength: 253
                          pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                        createNamespace:
                          description: Creates `defaultNamespace` if it is missing. It is never changed or deleted.
                          type: boolean
                        helm:
                          description: For a bundle that holds a chart. Its release namespace is `defaultNamespace`.
                          type: object
                          properties:
                            releaseName:
                              description: The default is the instance.
                              type: string
                              maxLength: 253
                              pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                            values:
                              description: They win over `valuesFrom`. Variables work in both.
                              x-kubernetes-preserve-unknown-fields: true
                              type: object
                              properties: {}
                            valuesFrom:
                              description: Values files in ConfigMaps and Secrets. Later ones win.
                              maxItems: 16
                              type: array
                              items:
                                type: object
                                x-kubernetes-validations:
                                  - rule: has(self.secretRef) != has(self.configMapRef)
                                    message: give either secretRef or configMapRef
                                properties:
                                  secretRef:
                                    type: object
                                    required:
                                      - name
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                        description: A name in the same namespace. Built-in variables work in it.
                                  configMapRef:
                                    type: object
                                    required:
                                      - name
                                    properties:
                                      name:
                                        type: string
                                        maxLength: 253
                                        pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                        description: A name in the same namespace. Built-in variables work in it.
                                  optional:
                                    description: Goes on without it if it does not exist.
                                    type: boolean
                                  key:
                                    description: The default is `values.yaml`.
                                    type: string
                                    minLength: 1
                                    maxLength: 253
                        provisioner:
                          default: apply
                          description: "Who applies it: `apply` is kubebundle, `flux` is Flux, and any other name is another controller. Immutable."
                          type: string
                          minLength: 1
                          maxLength: 253
                        dependsOn:
                          description: New input waits for these, and they are uninstalled after this one. Repairs do not wait.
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
                                description: A deployment in this namespace.
                              until:
                                description: "`Applied` does not wait for its health. The default is `Ready`."
                                type: string
                                enum:
                                  - Ready
                                  - Applied
                              version:
                                description: A semver range that its `status.appliedVersion` must be in.
                                type: string
                                minLength: 1
                                maxLength: 256
                              optional:
                                description: Goes on without it if it does not exist.
                                type: boolean
                        mode:
                          default: Reconcile
                          description: Whether the objects are kept for good, until their first success, or until another tool has them.
                          type: string
                          enum:
                            - Reconcile
                            - InstallOnce
                            - HandOver
                        handOver:
                          description: For the mode `HandOver`.
                          type: object
                          required:
                            - managers
                          properties:
                            managers:
                              minItems: 1
                              maxItems: 16
                              type: array
                              description: The field managers that take over.
                              items:
                                type: string
                                minLength: 1
                                maxLength: 128
                            except:
                              description: Objects that are never handed over.
                              maxItems: 64
                              type: array
                              items:
                                type: object
                                properties:
                                  group:
                                    description: A regular expression for the whole API group.
                                    type: string
                                    maxLength: 1024
                                  version:
                                    description: The same, for the version.
                                    type: string
                                    maxLength: 1024
                                  kind:
                                    description: The same, for the kind.
                                    type: string
                                    maxLength: 1024
                                  name:
                                    description: The same, for the name.
                                    type: string
                                    maxLength: 1024
                                  namespace:
                                    description: The same, for the namespace as the manifest gives it.
                                    type: string
                                    maxLength: 1024
                                  labelSelector:
                                    description: As kubectl's `--selector`.
                                    type: string
                                    maxLength: 1024
                                  annotationSelector:
                                    description: The same, over annotations.
                                    type: string
                                    maxLength: 1024
                        ignoreFields:
                          description: Fields that are set on creation, and then left to others.
                          maxItems: 64
                          type: array
                          items:
                            type: object
                            required:
                              - paths
                            properties:
                              target:
                                description: Which objects. The default is all.
                                type: object
                                properties:
                                  group:
                                    description: A regular expression for the whole API group.
                                    type: string
                                    maxLength: 1024
                                  version:
                                    description: The same, for the version.
                                    type: string
                                    maxLength: 1024
                                  kind:
                                    description: The same, for the kind.
                                    type: string
                                    maxLength: 1024
                                  name:
                                    description: The same, for the name.
                                    type: string
                                    maxLength: 1024
                                  namespace:
                                    description: The same, for the namespace as the manifest gives it.
                                    type: string
                                    maxLength: 1024
                                  labelSelector:
                                    description: As kubectl's `--selector`.
                                    type: string
                                    maxLength: 1024
                                  annotationSelector:
                                    description: The same, over annotations.
                                    type: string
                                    maxLength: 1024
                              paths:
                                minItems: 1
                                maxItems: 64
                                type: array
                                description: JSON Pointers. `*` stands for every item of a list.
                                items:
                                  type: string
                                  maxLength: 1024
                                  pattern: ^(\/[^/]+)+$
                        healthChecks:
                          description: Health rules for kinds, as Flux's `healthCheckExprs`.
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
                                description: Only its group counts.
                              kind:
                                type: string
                                minLength: 1
                                maxLength: 63
                              inProgress:
                                description: CEL over the object's top-level fields, tried first.
                                type: string
                                minLength: 1
                                maxLength: 4096
                              failed:
                                description: The same, tried second.
                                type: string
                                minLength: 1
                                maxLength: 4096
                              current:
                                type: string
                                minLength: 1
                                maxLength: 4096
                                description: The same, tried last. True means healthy.
                        prune:
                          default: AfterHealthy
                          description: When objects that have left the bundle are deleted.
                          type: string
                          enum:
                            - AfterHealthy
                            - BeforeApply
                            - Never
                        driftDetection:
                          description: Whether an edit in the target is repaired at once, or on the interval. The default is `Watch`, and for Flux `Interval`.
                          type: string
                          enum:
                            - Watch
                            - Interval
                        deletionPolicy:
                          default: Delete
                          description: Whether deleting the deployment uninstalls its objects or leaves them.
                          type: string
                          enum:
                            - Delete
                            - Orphan
                        interval:
                          default: 10m
                          description: How often the target is checked and repaired.
                          type: string
                          maxLength: 32
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          x-kubernetes-validations:
                            - rule: duration(self) >= duration('100ms')
                              message: must be at least 100ms
                        timeout:
                          default: 5m
                          description: How long a wait for health may go without progress before it counts as failed.
                          type: string
                          maxLength: 32
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          x-kubernetes-validations:
                            - rule: duration(self) >= duration('100ms')
                              message: must be at least 100ms
                overrides:
                  description: Changes for groups of clusters. Every match applies, in order.
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    required:
                      - clusterSelector
                    properties:
                      clusterSelector:
                        type: object
                        description: An empty one selects all of the set's clusters.
                        properties:
                          matchLabels:
                            type: object
                            additionalProperties:
                              type: string
                              maxLength: 63
                          matchExpressions:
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
                                operator:
                                  type: string
                                  enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                values:
                                  maxItems: 1000
                                  type: array
                                  items:
                                    type: string
                                    maxLength: 63
                      spec:
                        description: Any part of the template's but `inventoryNamespace` and `provisioner`.
                        type: object
                        properties:
                          serviceAccountName:
                            description: Acts in the target as this ServiceAccount of the deployment's namespace. For `local` the default is `default`.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          path:
                            description: Applies only this folder or file of the bundle.
                            type: string
                            maxLength: 1024
                          parts:
                            description: Applies only these parts of the Bundlefile.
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
                            description: "`declared` replaces only declared or given names. `all` takes every placeholder for a variable, as clusterctl does."
                          variables:
                            description: Values for the bundle's variables.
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
                                value:
                                  description: Text, or a value of the variable's type. Built-in variables work in it.
                                  x-kubernetes-preserve-unknown-fields: true
                                expression:
                                  description: CEL over `cluster`, `controlPlane` and `infrastructure`.
                                  type: string
                                  minLength: 1
                                  maxLength: 4096
                          variablesFrom:
                            description: ConfigMaps and Secrets whose keys are variables. Later ones win, and `variables` wins over all.
                            maxItems: 64
                            type: array
                            items:
                              type: object
                              x-kubernetes-validations:
                                - rule: has(self.secretRef) != has(self.configMapRef)
                                  message: give either secretRef or configMapRef
                              properties:
                                secretRef:
                                  type: object
                                  required:
                                    - name
                                  properties:
                                    name:
                                      type: string
                                      maxLength: 253
                                      pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                      description: A name in the same namespace. Built-in variables work in it.
                                configMapRef:
                                  type: object
                                  required:
                                    - name
                                  properties:
                                    name:
                                      type: string
                                      maxLength: 253
                                      pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                      description: A name in the same namespace. Built-in variables work in it.
                                optional:
                                  description: Goes on without it if it does not exist.
                                  type: boolean
                          secrets:
                            description: Secrets to copy to the target and keep current.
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
                                  description: A Secret in this namespace. Built-in variables work in its name.
                                to:
                                  type: object
                                  properties:
                                    namespace:
                                      description: The default is `defaultNamespace`.
                                      type: string
                                      maxLength: 253
                                      pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                    name:
                                      description: The default is the same name.
                                      type: string
                                      maxLength: 253
                                      pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                          objects:
                            description: More objects to apply with the bundle's.
                            maxItems: 64
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties: {}
                          patches:
                            description: Changes to the objects, as in a kustomization.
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
                                  description: "YAML: a strategic merge patch, or a JSON Patch. Variables work in it."
                                target:
                                  description: What to patch. Without it, the object that the patch itself names.
                                  type: object
                                  properties:
                                    group:
                                      description: A regular expression for the whole API group.
                                      type: string
                                      maxLength: 1024
                                    version:
                                      description: The same, for the version.
                                      type: string
                                      maxLength: 1024
                                    kind:
                                      description: The same, for the kind.
                                      type: string
                                      maxLength: 1024
                                    name:
                                      description: The same, for the name.
                                      type: string
                                      maxLength: 1024
                                    namespace:
                                      description: The same, for the namespace as the manifest gives it.
                                      type: string
                                      maxLength: 1024
                                    labelSelector:
                                      description: As kubectl's `--selector`.
                                      type: string
                                      maxLength: 1024
                                    annotationSelector:
                                      description: The same, over annotations.
                                      type: string
                                      maxLength: 1024
                          imageMirrors:
                            description: Renames container images. The longest `from` that fits wins.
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
                                  description: Such as `quay.io`.
                                to:
                                  type: string
                                  maxLength: 256
                                  pattern: ^([\w.:-]|\$\{\w+\})+(\/([\w.-]|\$\{\w+\})+)*\/?$
                                  description: Such as `mirror.site/quay`.
                          defaultNamespace:
                            description: For namespaced objects that name none. The default is `default`.
                            type: string
                            maxLength: 253
                            pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                          createNamespace:
                            description: Creates `defaultNamespace` if it is missing. It is never changed or deleted.
                            type: boolean
                          helm:
                            description: For a bundle that holds a chart. Its release namespace is `defaultNamespace`.
                            type: object
                            properties:
                              releaseName:
                                description: The default is the instance.
                                type: string
                                maxLength: 253
                                pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                              values:
                                description: They win over `valuesFrom`. Variables work in both.
                                x-kubernetes-preserve-unknown-fields: true
                                type: object
                                properties: {}
                              valuesFrom:
                                description: Values files in ConfigMaps and Secrets. Later ones win.
                                maxItems: 16
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-validations:
                                    - rule: has(self.secretRef) != has(self.configMapRef)
                                      message: give either secretRef or configMapRef
                                  properties:
                                    secretRef:
                                      type: object
                                      required:
                                        - name
                                      properties:
                                        name:
                                          type: string
                                          maxLength: 253
                                          pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                          description: A name in the same namespace. Built-in variables work in it.
                                    configMapRef:
                                      type: object
                                      required:
                                        - name
                                      properties:
                                        name:
                                          type: string
                                          maxLength: 253
                                          pattern: ^([a-z0-9.-]|\$\{[A-Z0-9_]+\})+$
                                          description: A name in the same namespace. Built-in variables work in it.
                                    optional:
                                      description: Goes on without it if it does not exist.
                                      type: boolean
                                    key:
                                      description: The default is `values.yaml`.
                                      type: string
                                      minLength: 1
                                      maxLength: 253
                          dependsOn:
                            description: New input waits for these, and they are uninstalled after this one. Repairs do not wait.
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
                                  description: A deployment in this namespace.
                                until:
                                  description: "`Applied` does not wait for its health. The default is `Ready`."
                                  type: string
                                  enum:
                                    - Ready
                                    - Applied
                                version:
                                  description: A semver range that its `status.appliedVersion` must be in.
                                  type: string
                                  minLength: 1
                                  maxLength: 256
                                optional:
                                  description: Goes on without it if it does not exist.
                                  type: boolean
                          mode:
                            type: string
                            enum:
                              - Reconcile
                              - InstallOnce
                              - HandOver
                          handOver:
                            description: For the mode `HandOver`.
                            type: object
                            required:
                              - managers
                            properties:
                              managers:
                                minItems: 1
                                maxItems: 16
                                type: array
                                description: The field managers that take over.
                                items:
                                  type: string
                                  minLength: 1
                                  maxLength: 128
                              except:
                                description: Objects that are never handed over.
                                maxItems: 64
                                type: array
                                items:
                                  type: object
                                  properties:
                                    group:
                                      description: A regular expression for the whole API group.
                                      type: string
                                      maxLength: 1024
                                    version:
                                      description: The same, for the version.
                                      type: string
                                      maxLength: 1024
                                    kind:
                                      description: The same, for the kind.
                                      type: string
                                      maxLength: 1024
                                    name:
                                      description: The same, for the name.
                                      type: string
                                      maxLength: 1024
                                    namespace:
                                      description: The same, for the namespace as the manifest gives it.
                                      type: string
                                      maxLength: 1024
                                    labelSelector:
                                      description: As kubectl's `--selector`.
                                      type: string
                                      maxLength: 1024
                                    annotationSelector:
                                      description: The same, over annotations.
                                      type: string
                                      maxLength: 1024
                          ignoreFields:
                            description: Fields that are set on creation, and then left to others.
                            maxItems: 64
                            type: array
                            items:
                              type: object
                              required:
                                - paths
                              properties:
                                target:
                                  description: Which objects. The default is all.
                                  type: object
                                  properties:
                                    group:
                                      description: A regular expression for the whole API group.
                                      type: string
                                      maxLength: 1024
                                    version:
                                      description: The same, for the version.
                                      type: string
                                      maxLength: 1024
                                    kind:
                                      description: The same, for the kind.
                                      type: string
                                      maxLength: 1024
                                    name:
                                      description: The same, for the name.
                                      type: string
                                      maxLength: 1024
                                    namespace:
                                      description: The same, for the namespace as the manifest gives it.
                                      type: string
                                      maxLength: 1024
                                    labelSelector:
                                      description: As kubectl's `--selector`.
                                      type: string
                                      maxLength: 1024
                                    annotationSelector:
                                      description: The same, over annotations.
                                      type: string
                                      maxLength: 1024
                                paths:
                                  minItems: 1
                                  maxItems: 64
                                  type: array
                                  description: JSON Pointers. `*` stands for every item of a list.
                                  items:
                                    type: string
                                    maxLength: 1024
                                    pattern: ^(\/[^/]+)+$
                          healthChecks:
                            description: Health rules for kinds, as Flux's `healthCheckExprs`.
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
                                  description: Only its group counts.
                                kind:
                                  type: string
                                  minLength: 1
                                  maxLength: 63
                                inProgress:
                                  description: CEL over the object's top-level fields, tried first.
                                  type: string
                                  minLength: 1
                                  maxLength: 4096
                                failed:
                                  description: The same, tried second.
                                  type: string
                                  minLength: 1
                                  maxLength: 4096
                                current:
                                  type: string
                                  minLength: 1
                                  maxLength: 4096
                                  description: The same, tried last. True means healthy.
                          prune:
                            type: string
                            enum:
                              - AfterHealthy
                              - BeforeApply
                              - Never
                          driftDetection:
                            description: Whether an edit in the target is repaired at once, or on the interval. The default is `Watch`, and for Flux `Interval`.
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
                        description: Keeps these clusters on the release that they have.
                        type: boolean
                onUnselect:
                  default: Orphan
                  description: Whether the add-on stays in a cluster that is no longer selected.
                  type: string
                  enum:
                    - Orphan
                    - Delete
                rollout:
                  description: How a new revision or template moves through the clusters.
                  type: object
                  properties:
                    maxUnavailable:
                      description: How many clusters may be updating at once. The default is 10%; it is rounded down, but never to none.
                      anyOf:
                        - type: integer
                        - type: string
                      x-kubernetes-int-or-string: true
                      maxLength: 4
                      x-kubernetes-validations:
                        - rule: "type(self) == int ? self > 0 : self.matches('^(100|[1-9][0-9]?)%$')"
                          message: must be a positive number, or a percentage from 1% to 100%
                    stages:
                      description: A cluster is in the first that selects it, and the rest go last.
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
                          clusterSelector:
                            type: object
                            properties:
                              matchLabels:
                                type: object
                                additionalProperties:
                                  type: string
                                  maxLength: 63
                              matchExpressions:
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
                                    operator:
                                      type: string
                                      enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                    values:
                                      maxItems: 1000
                                      type: array
                                      items:
                                        type: string
                                        maxLength: 63
                          soak:
                            description: How long its clusters must stay healthy before the next stage starts.
                            type: string
                            maxLength: 32
                            pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                            x-kubernetes-validations:
                              - rule: duration(self) >= duration('100ms')
                                message: must be at least 100ms
                          approval:
                            description: "`Manual` waits for `bundle approve` before this stage starts."
                            type: string
                            enum:
                              - Automatic
                              - Manual
                    windows:
                      description: A cluster's update starts only within one of these.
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
                            description: When it opens, as five cron fields.
                          duration:
                            type: string
                            maxLength: 32
                            pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                            x-kubernetes-validations:
                              - rule: duration(self) >= duration('100ms')
                                message: must be at least 100ms
                          timeZone:
                            description: Such as `Europe/Berlin`. The default is UTC.
                            type: string
                            minLength: 1
                            maxLength: 64
                    rollback:
                      description: After a failure, returns the updated clusters to their last healthy release.
                      type: boolean
                lifecycle:
                  description: The add-on's part in its clusters' upgrades and deletion. It acts at once.
                  type: object
                  properties:
                    gateUpgrades:
                      description: Holds an upgrade for which there is no bundle, and then the workers until the add-on is healthy.
                      type: boolean
                    deleteBeforeCluster:
                      description: Uninstalls before the cluster is torn down.
                      type: boolean
                    reportAvailability:
                      description: Counts this set in the Cluster's condition `AddonsReady`.
                      type: boolean
                    nodeLeases:
                      description: Keeps nodes under maintenance from being remediated, as any Machine hook does.
                      type: boolean
                    timeout:
                      default: 30m
                      description: How long one hold may last.
                      type: string
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      x-kubernetes-validations:
                        - rule: duration(self) >= duration('100ms')
                          message: must be at least 100ms
                    onTimeout:
                      default: Proceed
                      description: What happens then.
                      type: string
                      enum:
                        - Proceed
                        - Hold
                interval:
                  default: 10m
                  description: How often the set is checked, besides on every change.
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
                  description: The generation that this status describes.
                  type: integer
                  format: int64
                lastHandledReconcileAt:
                  description: The last `requestedAt` value acted on.
                  type: string
                conditions:
                  description: Ready, Reconciling and Stalled, with kstatus's meaning.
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
                  type: object
                  required:
                    - matched
                    - ready
                    - updated
                    - failed
                  properties:
                    matched:
                      type: integer
                      format: int64
                    ready:
                      type: integer
                      description: Those whose deployment is Ready.
                      format: int64
                    updated:
                      type: integer
                      description: Those that have what the latest release gives them.
                      format: int64
                    failed:
                      type: integer
                      format: int64
                    sample:
                      description: Up to ten that are not in order, the failed ones first.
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
                          reason:
                            type: string
                          message:
                            type: string
                release:
                  description: The latest release.
                  type: string
                stableRelease:
                  description: The last release that went through every stage.
                  type: string
                pendingApprovals:
                  description: What waits for `bundle approve`.
                  type: array
                  items:
                    type: object
                    required:
                      - id
                      - message
                    properties:
                      id:
                        type: string
                        description: Stands for exactly this step, so that an approval never covers another.
                      message:
                        type: string
                        description: What would happen.
                lifecycle:
                  type: object
                  required:
                    - held
                    - unsupported
                  properties:
                    held:
                      type: integer
                      description: How many upgrades, deletions and Machines this set holds.
                      format: int64
                    holds:
                      description: Up to ten of the holds under way, each with how to lift it.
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
                          machine:
                            type: string
                          hook:
                            type: string
                          since:
                            type: string
                          message:
                            type: string
                    unsupported:
                      type: integer
                      description: The clusters on which a requested hook cannot fire.
                      format: int64
                    whyUnsupported:
                      type: string
                leftBehindOnMove:
                  description: Up to twenty referenced Secrets and ConfigMaps that `clusterctl move` would not take along.
                  type: array
                  items:
                    type: string
              default:
                observedGeneration: -1
