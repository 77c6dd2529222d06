# `finish` is blocked by `platform`, so it runs no action until that has succeeded: not even on core-1,
# which complies with its policy already. Then it has the whole of its 20 minutes.
apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata:
  name: platform
  namespace: default
spec:
  clusters: [core-1, core-2]
  managedPolicies: [platform-upgrade]
  remediationStrategy:
    maxConcurrency: 2
    timeout: 240
---
apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata:
  name: finish
  namespace: default
spec:
  blockingCRs:
    - name: platform
      namespace: default
  clusters: [core-1, core-2]
  managedPolicies: [unpause-workers]
  remediationStrategy:
    maxConcurrency: 2
    timeout: 20
  actions:
    afterCompletion:
      removeClusterLabels: [upgrade-finish]
