point: cluster-start
manifests: [../example]
clusters: [east]
