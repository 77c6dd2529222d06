apiVersion: tranche.dev/v1alpha1
kind: Scenario
start: 2026-03-14T22:00:00Z
sites:
  - {policies: [platform-upgrade], takes: 40m}
  - {policies: [operators], takes: 5m}
spokes:
  - objects:
      - apiVersion: config.openshift.io/v1
        kind: ClusterVersion
        metadata: {name: version}
        status:
          history: [{version: 4.15.9, state: Completed, startedTime: 2026-03-14T08:00:00Z}]
          conditions:
            - {type: Failing, status: "False", lastTransitionTime: 2026-03-14T09:00:00Z}
  - clusters: [removed]
    objects:
      - apiVersion: config.openshift.io/v1
        kind: ClusterOperator
        metadata: {name: openshift-samples}
        status:
          versions: [{name: operator, version: 4.15.9}]
          conditions:
            - type: Available
              status: "True"
              lastTransitionTime: 2026-03-14T09:00:00Z
              reason: CurrentlyRemoved
              message: "The samples operator is Removed"
            - type: Degraded
              status: "False"
              lastTransitionTime: 2026-03-14T09:00:00Z
              reason: CurrentlyRemoved
              message: "The samples operator is Removed"
  - clusters: [unmanaged]
    objects:
      - apiVersion: config.openshift.io/v1
        kind: ClusterOperator
        metadata: {name: openshift-samples}
        status:
          versions: [{name: operator, version: 4.15.9}]
          conditions:
            - type: Available
              status: "True"
              lastTransitionTime: 2026-03-14T09:00:00Z
              reason: CurrentlyUnmanaged
              message: "The samples operator is Unmanaged"
            - type: Degraded
              status: "False"
              lastTransitionTime: 2026-03-14T09:00:00Z
              reason: CurrentlyUnmanaged
              message: "The samples operator is Unmanaged"
  - clusters: [broken]
    objects:
      - apiVersion: config.openshift.io/v1
        kind: ClusterOperator
        metadata: {name: openshift-samples}
        status:
          versions: [{name: operator, version: 4.15.9}]
          conditions:
            - type: Available
              status: "False"
              lastTransitionTime: 2026-03-14T21:30:00Z
              reason: ImportFailed
              message: "No image stream could be imported"
            - {type: Degraded, status: "False", lastTransitionTime: 2026-03-14T09:00:00Z}
  - at: 1m
    clusters: [removed, unmanaged]
    objects:
      - apiVersion: config.openshift.io/v1
        kind: ClusterVersion
        metadata: {name: version}
        status:
          history: [{version: 4.16.3, state: Partial, startedTime: 2026-03-14T22:01:00Z}]
          conditions:
            - {type: Failing, status: "False", lastTransitionTime: 2026-03-14T09:00:00Z}
  - at: 40m
    clusters: [removed, unmanaged]
    objects:
      - apiVersion: config.openshift.io/v1
        kind: ClusterVersion
        metadata: {name: version}
        status:
          history: [{version: 4.16.3, state: Completed, startedTime: 2026-03-14T22:01:00Z}]
          conditions:
            - {type: Failing, status: "False", lastTransitionTime: 2026-03-14T09:00:00Z}
