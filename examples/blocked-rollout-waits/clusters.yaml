apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: core-1
  labels:
    upgrade-finish: ""
spec:
  hubAcceptsClient: true
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: core-2
  labels:
    upgrade-finish: ""
spec:
  hubAcceptsClient: true
