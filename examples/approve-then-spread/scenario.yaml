apiVersion: tranche.dev/v1alpha1
kind: Scenario
start: 2026-03-14T22:00:00Z
takes: 25m-45m
edits:
  # What `tranche approve` writes.
  - at: 2h
    patch:
      kind: ClusterGroupUpgrade
      name: upgrade
      merge:
        metadata:
          annotations:
            approval.tranche.dev/canaries: change-board 2026-03-15T00:00:00Z
