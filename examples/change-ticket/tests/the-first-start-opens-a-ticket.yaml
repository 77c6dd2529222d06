point: rollout-start
manifests: [../example]
