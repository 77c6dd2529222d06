apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata: {name: change, namespace: fleet}
spec:
  clusterLabelSelectors: [{matchLabels: {region: coast}}]
  managedPolicies: [tuning-v2]
  remediationStrategy: {maxConcurrency: 3, timeout: 30}
  actions:
    beforeEnable: {addClusterLabels: {example.com/tuning: v2-unfinished}}
    afterCompletion: {removeClusterLabels: [example.com/tuning]}
---
apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata:
  name: roll-back
  namespace: fleet
  annotations:
    ran.openshift.io/blocking-cgu-completion-mode: partial
    tranche.dev/cleans-up: "true"
spec:
  blockingCRs: [{name: change}]
  clusterLabelSelectors: [{matchLabels: {example.com/tuning: v2-unfinished}}]
  managedPolicies: [tuning-v1]
  remediationStrategy: {maxConcurrency: 3, timeout: 30}
  actions:
    afterCompletion: {addClusterLabels: {example.com/tuning: rolled-back}}
