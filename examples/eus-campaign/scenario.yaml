# 3,500 made-up sites, of which 2% fail: half of those for good, and half only at their first try.
# Over three weeks 5% of the fleet joins, leaves or is relabelled.
apiVersion: tranche.dev/v1alpha1
kind: Scenario
start: 2026-03-02T09:00:00Z
clusters: 3500
versions: {4.16.30: 8, 4.16.41: 1, 4.17.12: 1}
labels:
  stage: {lab: 8, field: 3492}
  region: [north, east, south, west]
  nic: {e810: 1, x710: 3}
  tranche.dev/time-zone: {Europe.Lisbon: 1, Europe.Berlin: 3}
takes: 2m-10m
sites:
  - {policies: [platform-4-17, platform-4-18], takes: 40m-75m}
  - {percent: 1, complies: never}
  - {percent: 1, failsFirst: 1}
churn: {percent: 5, over: 21d}
