# One bundle for all clusters, with a different image version for each Kubernetes minor version.
apiVersion: kubebundle.dev/v1alpha1
kind: Bundle
metadata: { name: aws-ccm }
spec:
  url: oci://registry.example/addons/aws-ccm
  ref: { tag: stable }
---
apiVersion: kubebundle.dev/v1alpha1
kind: BundleSet
metadata: { name: aws-ccm }
spec:
  clusterSelector:
    matchLabels: { ccm: external }
  bundles:
    - name: aws-ccm
      kubernetes: 1.34.x
      variables: [{ name: KUBERNETES_AWS_CCM_VERSION, value: v1.34.0 }]
    - name: aws-ccm
      kubernetes: 1.33.x
      variables: [{ name: KUBERNETES_AWS_CCM_VERSION, value: v1.33.0 }]
  rollout: { rollback: true }
