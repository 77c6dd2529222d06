# What `tranche ui --demo` plays: one night of 3,500 sites. The release breaks the sites that have one network card.
apiVersion: tranche.dev/v1alpha1
kind: Plugin
metadata: {name: approval}
spec:
  source: {builtin: approval}
  grants: {conditions: true}
  settings: {afterCanaries: true}
---
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata: {name: platform, namespace: fleet}
spec:
  disabled: false
  remediationAction: inform
  policy-templates:
    - objectDefinition:
        apiVersion: policy.open-cluster-management.io/v1
        kind: ConfigurationPolicy
        metadata: {name: platform}
        spec:
          object-templates:
            - complianceType: musthave
              objectDefinition:
                apiVersion: config.openshift.io/v1
                kind: ClusterVersion
                metadata: {name: version}
                spec:
                  desiredUpdate: {version: 4.18.9}
                status:
                  history: [{version: 4.18.9, state: Completed}]
---
apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata: {name: platform-upgrade, namespace: fleet}
spec:
  clusterLabelSelectors:
    - matchLabels: {role: cell-site}
  managedPolicies: [platform, operators]
  remediationStrategy:
    mode: Sliding
    canaries: [lab]
    maxConcurrency: 500
    clusterTimeout: 70
    timeout: 480
  plugins:
    - name: approval
---
apiVersion: tranche.dev/v1alpha1
kind: Scenario
start: 2026-03-14T22:00:00Z
clusters: 3500
versions: {4.17.20: 8, 4.17.12: 2}
labels:
  region: [north, east, south, west]
  nic: {x710: 60, cx6: 38, e810: 2}
sites:
  - {policies: [platform], takes: 20m-40m}
  - {policies: [operators], takes: 4m-10m}
  - selector: nic=e810
    policies: [operators]
    complies: never
    violation: "sriovnetworknodestates [default] found but not as specified: syncStatus is Failed"
  - percent: 0.4
    policies: [platform]
    complies: never
    violation: "clusterversions [version] found but not as specified: the update is partial"
edits:
  - at: 1h
    approve: {rollout: platform-upgrade}
    reason: the canary carries traffic
