apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata: {name: upgrade, namespace: fleet}
spec:
  clusterLabelSelectors: [{matchLabels: {example.com/upgrade: due}}]
  managedPolicies: [pause-workers, platform-upgrade]
  remediationStrategy: {maxConcurrency: 3, timeout: 120}
---
apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata:
  name: resume
  namespace: fleet
  annotations:
    ran.openshift.io/blocking-cgu-completion-mode: partial
    tranche.dev/cleans-up: "true"
spec:
  blockingCRs: [{name: upgrade}]
  clusterLabelSelectors: [{matchLabels: {example.com/upgrade: due}}]
  managedPolicies: [resume-workers]
  remediationStrategy: {maxConcurrency: 3, timeout: 120}
  actions:
    afterCompletion: {removeClusterLabels: [example.com/upgrade]}
