point: cluster-start
manifests: [../example/rollout.yaml]
clusters: [east]
