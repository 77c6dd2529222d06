# A Prometheus rule file. It expects the scrapes to have job="tranche".
groups:
  - name: tranche.controller
    rules:
      - alert: TrancheHasNoLeader
        expr: absent(tranche_leader{job="tranche"} == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No replica of Tranche is acting.
          description: >-
            No cluster starts and no deadline falls, while what is enforced stays enforced. Look at the pods and their
            logs, at who holds the Lease 9a2365a3.openshift.io, and at whether the scrapes succeed.

      - alert: TrancheHasTwoLeaders
        expr: sum(tranche_leader{job="tranche"}) > 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: More than one Tranche is acting.
          description: Stop all but one, or give them the same namespace for their Lease.

      - alert: TrancheApiErrors
        expr: |
          sum by (namespace, verb, kind) (rate(tranche_api_errors_total{job="tranche"}[10m]))
            / sum by (namespace, verb, kind) (rate(tranche_api_requests_total{job="tranche"}[10m])) > 0.25
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The API server fails or refuses Tranche's requests.
          description: >-
            {{ $value | humanizePercentage }} of its requests to {{ $labels.verb }} {{ $labels.kind }} fail. Its log
            says why.

      - alert: TrancheDeadlinesAreLate
        expr: |
          histogram_quantile(0.9,
            sum by (namespace, le) (rate(tranche_deadline_lateness_seconds_bucket{job="tranche"}[30m]))) > 5
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Tranche acts late on deadlines.
          description: More than one in ten is over 5 seconds late. See whether the pod is short of CPU.

  - name: tranche.rollouts
    rules:
      # A platform upgrade can show no change for an hour.
      - alert: TrancheRolloutStalled
        expr: max by (namespace) (tranche_rollout_stalled_seconds{job="tranche"}) > 90 * 60
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An enabled rollout is not moving.
          description: >-
            It has not changed for {{ $value | humanizeDuration }}. "kubectl get cgu -A" shows what each rollout waits
            for.

      # A pause and a freeze are deliberate, and so are not among these.
      - alert: TrancheRolloutNeedsAttention
        expr: |
          max by (namespace, reason) (max_over_time(tranche_rollouts_waiting{job="tranche",
            reason=~"Failing|CanaryBroken|ClustersBroken|ClustersOverdue|InvalidSpec|EditNotApplied|BlockerFailed|NeedsResume|Unreadable"
          }[2m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A rollout has stopped starting sites.
          description: The reason is {{ $labels.reason }}. "tranche status -A" shows which, and "tranche explain" what to do.

      # A window may keep a rollout waiting until the next night, but hardly for longer.
      - alert: TrancheRolloutHeld
        expr: |
          max by (namespace, reason) (max_over_time(tranche_rollouts_waiting{job="tranche",
            reason=~"WaitingForGate|IncompleteBlockingCR|WaitingForOtherRollout"}[10m])) > 0
        for: 25h
        labels:
          severity: warning
        annotations:
          summary: Rollouts have been held for over a day.
          description: The reason is {{ $labels.reason }}. "tranche explain" says what would move each.

      # The window spans a change of leader.
      - alert: TrancheRolloutFailed
        expr: |
          time() - max by (namespace) (max_over_time(tranche_rollout_failure_timestamp_seconds{job="tranche"}[30m]))
            < 30 * 60
        labels:
          severity: warning
        annotations:
          summary: A rollout has failed.
          description: It ended without success in the last half hour. "kubectl get cgu -A" shows which.

  - name: tranche.plugins
    rules:
      - alert: TranchePluginFailing
        expr: sum by (namespace, plugin, hook) (rate(tranche_plugin_failures_total{job="tranche"}[5m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A plugin keeps failing.
          description: >-
            The {{ $labels.hook }} hook of {{ $labels.plugin }} fails, and rollouts that use it may be held. Their
            statuses say why.

      - alert: TranchePluginDenied
        expr: sum by (namespace, plugin) (rate(tranche_plugin_denials_total{job="tranche"}[5m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A plugin keeps asking for more than it is granted.
          description: The statuses of the rollouts that use {{ $labels.plugin }} name the grant that it lacks.
