# west does not take the change, and is the only site that is rolled back.
apiVersion: tranche.dev/v1alpha1
kind: Scenario
takes: 5m
sites:
  - clusters: [west]
    policies: [tuning-v2]
    complies: never
