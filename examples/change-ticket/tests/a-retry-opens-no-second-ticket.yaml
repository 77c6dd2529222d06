point: rollout-start
manifests: [../example]
rolloutState: "4711"
inherited: true
