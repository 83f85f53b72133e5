# Prometheus rules. With the Prometheus Operator, put `groups` under a PrometheusRule's `spec`.
# They assume one installation for each Prometheus; otherwise add your cluster label to every `by`.
groups:
  - name: kubebundle
    rules:
      - alert: KubebundleDown
        expr: absent(kubebundle_leader)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No kubebundle controller is being scraped, so add-ons may not be repaired.
          next: Check the pods of the Deployment kubebundle.
      - alert: KubebundleNoLeader
        expr: max by (lease) (kubebundle_leader) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No replica holds the Lease {{ $labels.lease }}, so its resources are not reconciled.
          next: Check the logs of the replicas to see why they cannot write the Lease.
      - alert: KubebundleShardDown
        expr: max(kubebundle_resources{reason="AwaitingShard"}) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A shard is down, so {{ $value }} deployments are not repaired.
          next: Start that shard, or remove it from --shards.
      - alert: KubebundleRolloutFailed
        expr: max(kubebundle_resources{kind="BundleSet", reason="RolloutFailed", suspended="false"}) > 0
        labels: { severity: warning }
        annotations:
          summary: A release failed in a cluster, and its rollout has stopped.
          next: bundle status -A
      - alert: KubebundleVerificationFailed
        expr: max(kubebundle_resources{kind="Bundle", reason=~"VerificationFailed|DigestMismatch", suspended="false"}) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: An artifact in a registry failed verification, so it is not served.
          next: bundle status -A
      - alert: KubebundleNotReady
        expr: >-
          max by (kind, reason) (kubebundle_resources{ready!="True", suspended="false",
          reason!~"Progressing|Paused|AwaitingShard|ApprovalRequired|ClusterNotReady|ClustersNotReady|RolloutFailed|VerificationFailed|DigestMismatch"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} resources of kind {{ $labels.kind }} have the reason {{ $labels.reason }}."
          next: bundle status -A
      - alert: KubebundleEventLoopStalls
        expr: max by (instance) (nodejs_eventloop_lag_p99_seconds and on (instance) kubebundle_leader) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The controller {{ $labels.instance }} is too busy to respond in time.
          next: Give the controller more CPU, or add shards.
