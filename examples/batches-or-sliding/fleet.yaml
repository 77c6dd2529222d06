# One night's work on 3,500 sites. Play it with either rollout beside this file:
#   tranche simulate examples/batches-or-sliding/{fleet,batches}.yaml
#   tranche simulate examples/batches-or-sliding/{fleet,sliding}.yaml
apiVersion: tranche.dev/v1alpha1
kind: Scenario
clusters: 3500
sites:
  - takes: 25m-45m
  - percent: 2
    complies: never
