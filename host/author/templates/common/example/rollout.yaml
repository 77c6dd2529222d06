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
    - name: "plugin-name"
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: east
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: west
  labels:
    example.com/hold: field-work
