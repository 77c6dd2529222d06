apiVersion: tranche.dev/v1alpha1
kind: Scenario
start: 2026-03-14T22:00:00Z
takes: 30m
sites:
  # The canary goes down after its upgrade, which holds the rollout until it is back.
  - clusters: [lab]
    offline: 95m-125m
edits:
  - at: 40m
    approve: upgrade
    reason: the lab looks good
  - at: 50m
    pause: upgrade
    reason: alarms in the core network
  - at: 55m
    reapply: all
  - at: 80m
    freeze: {selector: area=south, until: 3h}
    reason: storm
  - at: 85m
    resume: upgrade
  - at: 90m
    skip: {rollout: upgrade, clusters: [south-3]}
    reason: a technician is on site
  - at: 4h
    retry: upgrade
  - at: 245m
    approve: upgrade
