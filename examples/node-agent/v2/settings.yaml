apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: node-agent
data:
  mode: nftables
