point: cluster-gate
manifests: [../example/rollout.yaml]
