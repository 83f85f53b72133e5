# For a bundle whose Deployment has these arguments:
#   --node-group-auto-discovery=${DISCOVERY}
#   --max-nodes-total=${MAX_NODES}
apiVersion: kubebundle.dev/v1alpha1
kind: Bundle
metadata: { name: cluster-autoscaler }
spec:
  url: oci://registry.example/addons/cluster-autoscaler
  ref: { tag: stable }
---
apiVersion: kubebundle.dev/v1alpha1
kind: BundleSet
metadata: { name: cluster-autoscaler }
spec:
  clusterSelector:
    matchExpressions: [{ key: autoscaling, operator: Exists }]
  bundles: [{ name: cluster-autoscaler }]
  template:
    spec:
      dependsOn: [{ name: calico, optional: true }]
      variables:
        - { name: DISCOVERY, value: "clusterapi:namespace=${CLUSTER_NAMESPACE},clusterName=${CLUSTER_NAME}" }
        - { name: MAX_NODES, value: 20 }
      # The autoscaler's credentials for the management cluster. Grant them only the permissions that it needs.
      secrets:
        - from: ${CLUSTER_NAME}-autoscaler
          to: { namespace: kube-system, name: management-kubeconfig }
  overrides:
    - clusterSelector: { matchLabels: { autoscaling: large } }
      spec:
        variables: [{ name: MAX_NODES, value: 200 }]
