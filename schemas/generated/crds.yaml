apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bundles.kubebundle.dev
  labels:
    clusterctl.cluster.x-k8s.io: ""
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
                  properties:
                    digest:
                      description: A manifest digest. It wins over the other fields.
                      type: string
                      pattern: ^sha256:[0-9a-f]{64}$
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
              default:
                observedGeneration: -1
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bundledeployments.kubebundle.dev
  labels:
    clusterctl.cluster.x-k8s.io: ""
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
                - rule: has(self.target) == has(oldSelf.target) && (!has(self.target) || self.target == oldSelf.target)
                  message: target is immutable; create another resource instead
                - rule: has(self.instance) == has(oldSelf.instance) && (!has(self.instance) || self.instance == oldSelf.instance)
                  message: instance is immutable; create another resource instead
                - rule: has(self.inventoryNamespace) == has(oldSelf.inventoryNamespace) && (!has(self.inventoryNamespace) || self.inventoryNamespace == oldSelf.inventoryNamespace)
                  message: inventoryNamespace is immutable; create another resource instead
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
                target:
                  type: object
                  required:
                    - kubeConfig
                  description: The cluster to apply it to. Immutable.
                  properties:
                    kubeConfig:
                      type: object
                      required:
                        - secretRef
                      description: A kubeconfig with its credentials inline. It may not run a command or name a file.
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
                instance:
                  description: The deployment's identity in the target. The default is its name. Immutable.
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                inventoryNamespace:
                  description: Where the inventory Secret is kept in the target. The default is `kube-system`. Immutable.
                  type: string
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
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
                      - value
                    properties:
                      name:
                        type: string
                        maxLength: 253
                        pattern: ^[A-Za-z0-9_]+$
                      value:
                        x-kubernetes-preserve-unknown-fields: true
                        description: Text, or a value of the variable's type.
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
                attemptedRevision:
                  description: The revision of the last attempt.
                  type: string
              default:
                observedGeneration: -1
