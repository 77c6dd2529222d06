# Two sites join the hub. east is available at once. west takes until 50:00 to install, and asks for accelerated ZTP.
apiVersion: tranche.dev/v1alpha1
kind: Scenario
takes: 4m
sites:
  - clusters: [west]
    offline: 0m-50m
edits:
  - at: 1m
    apply:
      apiVersion: cluster.open-cluster-management.io/v1
      kind: ManagedCluster
      metadata: {name: east}
  - at: 5m
    apply:
      apiVersion: cluster.open-cluster-management.io/v1
      kind: ManagedCluster
      metadata:
        name: west
        labels: {accelerated-ztp: full}
