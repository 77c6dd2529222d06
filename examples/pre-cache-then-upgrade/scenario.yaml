apiVersion: tranche.dev/v1alpha1
kind: Scenario
start: 2026-03-14T19:00:00Z
takes: 40m
sites:
  - preCaching: {takes: 30m-90m}
    backup: {takes: 4m}
  - clusters: [south]
    preCaching: {takes: 2m, fails: true}
spokes:
  - objects:
      - apiVersion: config.openshift.io/v1
        kind: ClusterVersion
        metadata: {name: version}
        status:
          desired: {image: "registry.example.com/release:4.17.9-x86_64"}
edits:
  - at: 3h
    enable: upgrade
