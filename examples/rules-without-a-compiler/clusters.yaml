apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: berlin
  labels: {name: berlin, users: "9000", openshiftVersion: 4.15.12}
  annotations: {example.com/zone: Europe/Berlin}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: bonn
  labels: {name: bonn, users: "800", openshiftVersion: 4.15.9}
  annotations: {example.com/zone: Europe/Berlin}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: kiel
  labels: {name: kiel, users: "600", openshiftVersion: 4.14.30}
  annotations: {example.com/zone: Europe/Berlin}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: lab
  labels: {name: lab, tier: lab}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: london
  labels: {name: london, users: "12000", openshiftVersion: 4.15.12}
  annotations: {example.com/zone: Europe/London}
