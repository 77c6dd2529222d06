apiVersion: tranche.dev/v1alpha1
kind: Scenario
start: 2026-03-14T22:00:00Z
spokes:
  - objects:
      - apiVersion: config.openshift.io/v1
        kind: ClusterVersion
        metadata: {name: version}
        status:
          history: [{version: 4.15.9, state: Completed, startedTime: 2026-03-14T08:00:00Z}]
          conditions:
            - {type: Failing, status: "False", lastTransitionTime: 2026-03-14T09:00:00Z}
  # Every site waits on its network operator.
  - at: 4m
    objects:
      - apiVersion: config.openshift.io/v1
        kind: ClusterVersion
        metadata: {name: version}
        status:
          history: [{version: 4.16.3, state: Partial, startedTime: 2026-03-14T22:00:00Z}]
          conditions:
            - {type: Failing, status: "False", lastTransitionTime: 2026-03-14T09:00:00Z}
            - type: Progressing
              status: "True"
              lastTransitionTime: 2026-03-14T22:00:00Z
              reason: ClusterOperatorUpdating
              message: "Working towards 4.16.3: 706 of 894 done (78% complete), waiting on network"
      - apiVersion: config.openshift.io/v1
        kind: ClusterOperator
        metadata: {name: network}
        status:
          versions: [{name: operator, version: 4.15.9}]
          conditions:
            - {type: Available, status: "True", lastTransitionTime: 2026-03-14T09:00:00Z}
            - {type: Degraded, status: "False", lastTransitionTime: 2026-03-14T09:00:00Z}
            - {type: Progressing, status: "True", lastTransitionTime: 2026-03-14T22:04:00Z}
  # An old cluster-version operator loses patience.
  - at: 10m
    clusters: [late-old]
    objects:
      - apiVersion: config.openshift.io/v1
        kind: ClusterVersion
        metadata: {name: version}
        status:
          history: [{version: 4.16.3, state: Partial, startedTime: 2026-03-14T22:00:00Z}]
          conditions:
            - type: Failing
              status: "True"
              lastTransitionTime: 2026-03-14T22:10:00Z
              reason: ClusterOperatorNotAvailable
              message: "Cluster operator network is still updating"
            - type: Progressing
              status: "True"
              lastTransitionTime: 2026-03-14T22:00:00Z
              reason: ClusterOperatorNotAvailable
              message: "Unable to apply 4.16.3: the cluster operator network has not yet successfully rolled out"
  # This is what a failure looks like.
  - at: 45m
    clusters: [broken]
    objects:
      - apiVersion: config.openshift.io/v1
        kind: ClusterOperator
        metadata: {name: network}
        status:
          versions: [{name: operator, version: 4.15.9}]
          conditions:
            - type: Available
              status: "False"
              lastTransitionTime: 2026-03-14T22:45:00Z
              reason: RolloutHung
              message: "ovnkube-node is in CrashLoopBackOff"
            - {type: Degraded, status: "False", lastTransitionTime: 2026-03-14T09:00:00Z}
            - {type: Progressing, status: "True", lastTransitionTime: 2026-03-14T22:04:00Z}
  - at: 80m
    clusters: [late, late-old]
    objects:
      - apiVersion: config.openshift.io/v1
        kind: ClusterVersion
        metadata: {name: version}
        status:
          history: [{version: 4.16.3, state: Completed, startedTime: 2026-03-14T22:00:00Z}]
          conditions:
            - {type: Failing, status: "False", lastTransitionTime: 2026-03-14T09:00:00Z}
