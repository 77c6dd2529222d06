apiVersion: tranche.dev/v1alpha1
kind: Scenario
sites:
  # The policy contradicts itself, so no site can comply.
  - complies: never
