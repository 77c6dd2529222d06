# The policy platform-upgrade is yours. The simulator makes it up.
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata: {name: pause-workers, namespace: fleet}
spec:
  disabled: false
  remediationAction: inform
  policy-templates:
    - objectDefinition:
        apiVersion: policy.open-cluster-management.io/v1
        kind: ConfigurationPolicy
        metadata: {name: pause-workers}
        spec:
          remediationAction: inform
          severity: low
          object-templates:
            - complianceType: musthave
              objectDefinition:
                apiVersion: machineconfiguration.openshift.io/v1
                kind: MachineConfigPool
                metadata: {name: worker}
                spec: {paused: true}
---
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata: {name: resume-workers, namespace: fleet}
spec:
  disabled: false
  remediationAction: inform
  policy-templates:
    - objectDefinition:
        apiVersion: policy.open-cluster-management.io/v1
        kind: ConfigurationPolicy
        metadata: {name: resume-workers}
        spec:
          remediationAction: inform
          severity: low
          object-templates:
            - complianceType: musthave
              objectDefinition:
                apiVersion: machineconfiguration.openshift.io/v1
                kind: MachineConfigPool
                metadata: {name: worker}
                spec: {paused: false}
                status:
                  conditions:
                    - {type: Updated, status: "True"}
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata: {name: upgrade-due, namespace: fleet}
spec:
  predicates:
    - requiredClusterSelector:
        labelSelector:
          matchLabels: {example.com/upgrade: due}
  # A site that reboots or drops out must stay bound.
  tolerations:
    - {key: cluster.open-cluster-management.io/unreachable, operator: Exists}
    - {key: cluster.open-cluster-management.io/unavailable, operator: Exists}
---
apiVersion: policy.open-cluster-management.io/v1
kind: PlacementBinding
metadata: {name: upgrade-due, namespace: fleet}
placementRef: {apiGroup: cluster.open-cluster-management.io, kind: Placement, name: upgrade-due}
subjects:
  - {apiGroup: policy.open-cluster-management.io, kind: Policy, name: pause-workers}
  - {apiGroup: policy.open-cluster-management.io, kind: Policy, name: resume-workers}
