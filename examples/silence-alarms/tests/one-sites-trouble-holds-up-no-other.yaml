point: cluster-close
manifests: [../example/rollout.yaml, replies/down-for-west.yaml]
