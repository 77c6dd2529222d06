# Each site has 60 minutes of its own, and a dead one costs only its slot.
apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata:
  name: sliding
  namespace: fleet
spec:
  clusterLabelSelectors:
    - matchLabels:
        role: cell-site
  managedPolicies:
    - platform-upgrade
  remediationStrategy:
    maxConcurrency: 500
    timeout: 420
    mode: Sliding
    clusterTimeout: 60
