apiVersion: tranche.dev/v1alpha1
kind: Scenario
seed: 2
clusters: 9
labels:
  nic: {e810: 1, x710: 8}
takes: 20m
metrics:
  - {query: calls_total, value: [100, 300]}
  - {query: calls_total, at: 10m, times: 0.5}
  - {query: calls_total, selector: nic=e810, after: 20m, times: 0.6, harms: true}
