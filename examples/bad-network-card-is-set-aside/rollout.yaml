# The guard has no settings, and is told of no label.
apiVersion: tranche.dev/v1alpha1
kind: Plugin
metadata:
  name: regression-guard
spec:
  source: {builtin: regression-guard}
---
apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata:
  name: upgrade
  namespace: fleet
spec:
  clusterLabelSelectors:
    - {}
  managedPolicies: [platform-upgrade]
  remediationStrategy:
    mode: Sliding
    maxConcurrency: 50
    clusterTimeout: 60
    timeout: 480
  plugins:
    - name: regression-guard
