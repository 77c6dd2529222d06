point: cluster-start
manifests: [../example/rollout.yaml, replies/silenced.yaml]
clusters: [east]
