apiVersion: v1
kind: ConfigMap
metadata:
  name: legacy-settings
  namespace: node-agent
data:
  mode: iptables
