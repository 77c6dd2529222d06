# What happens while `tranche simulate` plays the rollout: after ten minutes the hold is lifted.
apiVersion: tranche.dev/v1alpha1
kind: Scenario
takes: 5m
edits:
  - at: 10m
    relabel: {cluster: west, remove: [example.com/hold]}
