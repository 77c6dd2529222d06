# For `promtool test rules`. `1x9` is ten samples of 1.
rule_files: [../../deploy/chart/files/alerts.yaml]

tests:
  - name: a change of leader raises nothing, even with old failures on the hub
    interval: 1m
    input_series:
      - {series: 'tranche_leader{job="tranche", pod="a"}', values: 1x60 stale}
      - {series: 'tranche_leader{job="tranche", pod="b"}', values: 0x62 1x60}
      - {series: 'tranche_rollout_failure_timestamp_seconds{job="tranche", pod="a"}', values: -3600x60 stale}
      - {series: 'tranche_rollout_failure_timestamp_seconds{job="tranche", pod="b"}', values: -9999x62 -3600x60}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 2h, exp_samples: []}

  - name: replicas that all stand by, or are all gone, are no leader
    interval: 1m
    input_series:
      - {series: 'tranche_leader{job="tranche", pod="a"}', values: 1x9 0x9 stale}
    alert_rule_test:
      - eval_time: 14m
        alertname: TrancheHasNoLeader
      - eval_time: 16m
        alertname: TrancheHasNoLeader
        exp_alerts: &no-leader
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of Tranche is acting.
              description: >-
                No cluster starts and no deadline falls, while what is enforced stays enforced. Look at the pods and
                their logs, at who holds the Lease 9a2365a3.openshift.io, and at whether the scrapes succeed.
      - eval_time: 40m
        alertname: TrancheHasNoLeader
        exp_alerts: *no-leader

  - name: two installs with a Lease each are two leaders
    interval: 1m
    input_series:
      - {series: 'tranche_leader{job="tranche", namespace="one"}', values: 1x9}
      - {series: 'tranche_leader{job="tranche", namespace="two"}', values: 1x9}
    alert_rule_test:
      - eval_time: 6m
        alertname: TrancheHasTwoLeaders
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: More than one Tranche is acting.
              description: Stop all but one, or give them the same namespace for their Lease.

  - name: a kind that mostly fails is named, and one that seldom does is not
    interval: 1m
    input_series:
      - {series: 'tranche_api_requests_total{job="tranche", verb="create", kind="Placement", code="403"}', values: 0+3x30}
      - {series: 'tranche_api_requests_total{job="tranche", verb="create", kind="Placement", code="201"}', values: 0+1x30}
      - {series: 'tranche_api_errors_total{job="tranche", verb="create", kind="Placement"}', values: 0+3x30}
      - {series: 'tranche_api_requests_total{job="tranche", verb="create", kind="Event", code="201"}', values: 0+99x30}
      - {series: 'tranche_api_errors_total{job="tranche", verb="create", kind="Event"}', values: 0+1x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: TrancheApiErrors
        exp_alerts:
          - exp_labels: {severity: warning, verb: create, kind: Placement}
            exp_annotations:
              summary: The API server fails or refuses Tranche's requests.
              description: 75% of its requests to create Placement fail. Its log says why.

  - name: deadlines that are on time and then late
    interval: 1m
    input_series:
      - {series: 'tranche_deadline_lateness_seconds_bucket{job="tranche", le="1"}', values: 0+1x30 30x30}
      - {series: 'tranche_deadline_lateness_seconds_bucket{job="tranche", le="30"}', values: 0+1x60}
      - {series: 'tranche_deadline_lateness_seconds_bucket{job="tranche", le="+Inf"}', values: 0+1x60}
    alert_rule_test:
      - eval_time: 30m
        alertname: TrancheDeadlinesAreLate
      - eval_time: 60m
        alertname: TrancheDeadlinesAreLate
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Tranche acts late on deadlines.
              description: More than one in ten is over 5 seconds late. See whether the pod is short of CPU.

  - name: a rollout is stalled after an hour and a half, until it moves
    interval: 1m
    input_series:
      - {series: 'tranche_rollout_stalled_seconds{job="tranche"}', values: 0+60x100 0}
    alert_rule_test:
      - eval_time: 90m
        alertname: TrancheRolloutStalled
      - eval_time: 100m
        alertname: TrancheRolloutStalled
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An enabled rollout is not moving.
              description: It has not changed for 1h 40m 0s. "kubectl get cgu -A" shows what each rollout waits for.
      - eval_time: 101m
        alertname: TrancheRolloutStalled

  - name: a rollout that holds by itself is told of, and one that is paused or frozen is not
    interval: 1m
    input_series:
      - {series: 'tranche_rollouts_waiting{job="tranche", reason="Failing"}', values: 1x10}
      - {series: 'tranche_rollouts_waiting{job="tranche", reason="Frozen"}', values: 1x10}
      - {series: 'tranche_rollouts_waiting{job="tranche", reason="Paused"}', values: 1x10}
    alert_rule_test:
      - eval_time: 4m
        alertname: TrancheRolloutNeedsAttention
      - eval_time: 6m
        alertname: TrancheRolloutNeedsAttention
        exp_alerts:
          - exp_labels: {severity: warning, reason: Failing}
            exp_annotations:
              summary: A rollout has stopped starting sites.
              description: The reason is Failing. "tranche status -A" shows which, and "tranche explain" what to do.

  - name: a gate may hold a rollout for a day, and no longer
    interval: 5m
    input_series:
      - {series: 'tranche_rollouts_waiting{job="tranche", reason="WaitingForGate"}', values: 1x320}
    alert_rule_test:
      - eval_time: 24h
        alertname: TrancheRolloutHeld
      - eval_time: 26h
        alertname: TrancheRolloutHeld
        exp_alerts:
          - exp_labels: {severity: warning, reason: WaitingForGate}
            exp_annotations:
              summary: Rollouts have been held for over a day.
              description: The reason is WaitingForGate. "tranche explain" says what would move each.

  - name: a new failure is told for half an hour
    interval: 1m
    input_series:
      - {series: 'tranche_rollout_failure_timestamp_seconds{job="tranche"}', values: -3600x59 3600x59}
    alert_rule_test:
      - eval_time: 59m
        alertname: TrancheRolloutFailed
      - eval_time: 61m
        alertname: TrancheRolloutFailed
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A rollout has failed.
              description: It ended without success in the last half hour. "kubectl get cgu -A" shows which.
      - eval_time: 91m
        alertname: TrancheRolloutFailed

  - name: a plugin that keeps failing or being denied is named, and one that did so once is not
    interval: 1m
    input_series:
      - {series: 'tranche_plugin_failures_total{job="tranche", plugin="broken", hook="gate"}', values: 0+1x30}
      - {series: 'tranche_plugin_failures_total{job="tranche", plugin="sound", hook="gate"}', values: 0x15 1x15}
      - {series: 'tranche_plugin_denials_total{job="tranche", plugin="greedy"}', values: 0+1x30}
      - {series: 'tranche_plugin_denials_total{job="tranche", plugin="sound"}', values: 0x15 1x15}
    alert_rule_test:
      - eval_time: 18m
        alertname: TranchePluginFailing
        exp_alerts:
          - exp_labels: {severity: warning, plugin: broken, hook: gate}
            exp_annotations:
              summary: A plugin keeps failing.
              description: The gate hook of broken fails, and rollouts that use it may be held. Their statuses say why.
      - eval_time: 18m
        alertname: TranchePluginDenied
        exp_alerts:
          - exp_labels: {severity: warning, plugin: greedy}
            exp_annotations:
              summary: A plugin keeps asking for more than it is granted.
              description: The statuses of the rollouts that use greedy name the grant that it lacks.
