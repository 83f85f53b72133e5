apiVersion: v1
kind: ServiceAccount
metadata:
  name: agent
  namespace: node-agent
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
  namespace: node-agent
spec:
  selector:
    matchLabels:
      app: agent
  template:
    metadata:
      labels:
        app: agent
    spec:
      serviceAccountName: agent
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: registry.k8s.io/pause:3.10
          env:
            - name: POD_CIDR
              value: ${POD_CIDR}
