apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata:
  name: upgrade
  namespace: fleet
spec:
  clusters: [berlin, bonn, kiel, lab, london]
  managedPolicies: [platform-upgrade]
  remediationStrategy:
    mode: Sliding
    maxConcurrency: 1
    clusterTimeout: 60
    timeout: 240
  plugins:
    - name: house-rules
      settings:
        params: {oldest: 4.15.0}
