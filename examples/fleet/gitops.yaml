# Installs Flux (`flux install --export`) and points it at the cluster's folder in Git.
# kubebundle stops managing the objects once Flux manages them itself.
apiVersion: kubebundle.dev/v1alpha1
kind: Bundle
metadata: { name: flux }
spec:
  url: oci://registry.example/addons/flux
  ref: { tag: stable }
---
apiVersion: kubebundle.dev/v1alpha1
kind: BundleSet
metadata: { name: flux }
spec:
  clusterSelector:
    matchLabels: { gitops: flux }
  bundles: [{ name: flux }]
  template:
    spec:
      dependsOn: [{ name: calico, optional: true }]
      mode: HandOver
      handOver:
        managers: [kustomize-controller]
        except: [{ kind: Secret, name: flux-system }]
      defaultNamespace: flux-system
      secrets: [{ from: git-credentials, to: { name: flux-system } }]
      objects:
        - apiVersion: source.toolkit.fluxcd.io/v1
          kind: GitRepository
          metadata: { name: flux-system }
          spec:
            url: https://git.example/fleet
            ref: { branch: main }
            secretRef: { name: flux-system }
            interval: 1m
        - apiVersion: kustomize.toolkit.fluxcd.io/v1
          kind: Kustomization
          metadata: { name: flux-system }
          spec:
            sourceRef: { kind: GitRepository, name: flux-system }
            path: clusters/${CLUSTER_NAME}
            prune: true
            interval: 10m
