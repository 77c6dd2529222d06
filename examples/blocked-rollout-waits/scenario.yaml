apiVersion: tranche.dev/v1alpha1
kind: Scenario
takes: 45m
sites:
  # Only the whole timeout is enough for this.
  - policies: [unpause-workers]
    takes: 19m
  - clusters: [core-1]
    policies: [unpause-workers]
    complies: already
edits:
  # The label is taken off and put back while `finish` is blocked. It must stay.
  - at: 10m
    relabel: { cluster: core-1, remove: [upgrade-finish] }
  - at: 15m
    relabel: { cluster: core-1, set: { upgrade-finish: "" } }
