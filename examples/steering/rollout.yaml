# Git holds this, and applies it again whenever it likes. What the operator says during the night outlasts that.
apiVersion: tranche.dev/v1alpha1
kind: Plugin
metadata:
  name: approval
spec:
  source: {builtin: approval}
  grants: {conditions: true}
  settings: {afterCanaries: true}
---
apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata:
  name: upgrade
  namespace: fleet
spec:
  enable: true
  clusters: [lab, north-1, north-2, north-3, south-1, south-2, south-3]
  managedPolicies: [platform-upgrade]
  remediationStrategy:
    mode: Sliding
    canaries: [lab]
    maxConcurrency: 2
    timeout: 480
  plugins:
    - name: approval
