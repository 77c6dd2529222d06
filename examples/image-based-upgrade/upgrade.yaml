apiVersion: lcm.openshift.io/v1alpha1
kind: ImageBasedGroupUpgrade
metadata:
  name: to-4-19
  namespace: fleet
spec:
  clusterLabelSelectors:
    - matchExpressions:
        - {key: name, operator: In, values: [east, north, west]}
  ibuSpec:
    seedImageRef:
      image: registry.example.com/seeds/du:4.19.2
      version: 4.19.2
  plan:
    - actions: [Prep, Upgrade]
      rolloutStrategy: {maxConcurrency: 3, timeout: 60}
    - actions: [AbortOnFailure]
      rolloutStrategy: {maxConcurrency: 3, timeout: 10}
    - actions: [FinalizeUpgrade]
      rolloutStrategy: {maxConcurrency: 3, timeout: 10}
