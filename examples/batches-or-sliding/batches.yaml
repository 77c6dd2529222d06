# Seven batches of 60 minutes. One dead site keeps the next 500 waiting.
apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata:
  name: batches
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
