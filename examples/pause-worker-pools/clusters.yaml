apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: east
  labels: {name: east, example.com/upgrade: due}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: north
  labels: {name: north, example.com/upgrade: due}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: west
  labels: {name: west, example.com/upgrade: due}
