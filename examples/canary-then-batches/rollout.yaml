# One canary, then the other sites three at a time. The clusters and policies are made up.
apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata:
  name: upgrade
  namespace: fleet
spec:
  clusterLabelSelectors:
    - matchLabels:
        region: east
  managedPolicies:
    - platform-upgrade
  remediationStrategy:
    canaries:
      - lab
    maxConcurrency: 3
    timeout: 240
  actions:
    afterCompletion:
      addClusterLabels:
        upgraded: "true"
  plugins:
    - name: progress
