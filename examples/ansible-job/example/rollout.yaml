apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata:
  name: upgrade
  namespace: fleet
spec:
  clusters: [east, west]
  managedPolicies: [platform]
  remediationStrategy:
    maxConcurrency: 2
    timeout: 60
  plugins:
    - name: ansible-job
