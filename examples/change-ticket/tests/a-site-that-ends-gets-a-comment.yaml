point: cluster-close
manifests: [../example]
clusters: [west]
outcome: timedout
rolloutState: "4711"
