# Each site waits for 01:00 on its own clock. On this night New York's clocks go forward, which leaves it two hours.
# That is too short for a site that may take 150 minutes, so it waits for the next night.
apiVersion: tranche.dev/v1alpha1
kind: Plugin
metadata:
  name: maintenance-window
spec:
  source: {builtin: maintenance-window}
  settings:
    windows:
      - {start: "01:00", end: "04:00"}
    blackouts: [2026-12-24..2027-01-01]
---
apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata:
  name: upgrade
  namespace: fleet
spec:
  clusters: [berlin, new-york, tokyo]
  managedPolicies: [platform-upgrade]
  remediationStrategy:
    mode: Sliding
    maxConcurrency: 2
    clusterTimeout: 150
    timeout: 480
  plugins:
    - name: maintenance-window
