# Calico's upstream manifest, pushed unchanged. It has no placeholder for the IP pool, so a patch adds one.
apiVersion: kubebundle.dev/v1alpha1
kind: Bundle
metadata: { name: calico }
spec:
  url: oci://registry.example/addons/calico
  ref: { semver: 3.31.x }
---
apiVersion: kubebundle.dev/v1alpha1
kind: BundleSet
metadata: { name: calico }
spec:
  clusterSelector:
    matchLabels: { cni: calico }
  bundles: [{ name: calico }]
  template:
    spec:
      deletionPolicy: Orphan # deleting the set must not take the network down
      patches:
        - target: { kind: DaemonSet, name: calico-node }
          patch: |
            - op: add
              path: /spec/template/spec/containers/0/env/-
              value: { name: CALICO_IPV4POOL_CIDR, value: "${POD_CIDR}" }
  rollout:
    maxUnavailable: 10%
    rollback: true
    stages:
      - { name: canary, clusterSelector: { matchLabels: { stage: canary } }, soak: 1h }
      - { name: production, clusterSelector: {}, approval: Manual }
    windows: [{ schedule: "0 2 * * 6", duration: 4h, timeZone: UTC }]
