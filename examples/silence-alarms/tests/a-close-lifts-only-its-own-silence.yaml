point: cluster-close
manifests: [../example/rollout.yaml, replies/silenced.yaml]
clusters: [east]
outcome: timedout
