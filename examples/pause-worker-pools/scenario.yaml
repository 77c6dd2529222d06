# west's upgrade gets stuck, and its workers are resumed all the same.
apiVersion: tranche.dev/v1alpha1
kind: Scenario
takes: 40m
sites:
  - policies: [pause-workers]
    takes: 10s
  - clusters: [west]
    policies: [platform-upgrade]
    complies: never
