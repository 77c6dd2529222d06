apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: berlin
  labels: {name: berlin, tranche.dev/time-zone: Europe.Berlin}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: new-york
  labels: {name: new-york}
  annotations: {tranche.dev/time-zone: America/New_York}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: tokyo
  labels: {name: tokyo, tranche.dev/time-zone: Asia.Tokyo}
