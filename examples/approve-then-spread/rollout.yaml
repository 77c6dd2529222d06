# The canary's result is approved before the others start, and no two sites of an area are down together.
apiVersion: tranche.dev/v1alpha1
kind: Plugin
metadata:
  name: approval
spec:
  source: {builtin: approval}
  grants: {conditions: true}
  settings: {afterCanaries: true}
---
apiVersion: tranche.dev/v1alpha1
kind: Plugin
metadata:
  name: topology-spread
spec:
  source: {builtin: topology-spread}
  settings:
    limits:
      - {label: area, maxConcurrency: 1}
---
apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata:
  name: upgrade
  namespace: fleet
spec:
  clusters: [lab, north-1, north-2, south-1, south-2]
  managedPolicies: [platform-upgrade]
  remediationStrategy:
    mode: Sliding
    canaries: [lab]
    maxConcurrency: 4
    clusterTimeout: 60
  plugins:
    - name: approval
    - name: topology-spread
