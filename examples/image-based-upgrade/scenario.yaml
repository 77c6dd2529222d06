# west never completes its upgrade, so it is aborted while the others are finalized.
apiVersion: tranche.dev/v1alpha1
kind: Scenario
takes: 2m
sites:
  - policies: [to-4-19-prep, to-4-19-upgrade]
    takes: 15m
  - clusters: [west]
    policies: [to-4-19-upgrade]
    complies: never
