# The policy tuning-v2 is yours. The simulator makes it up.
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata: {name: tuning-v1, namespace: fleet}
spec:
  disabled: false
  remediationAction: inform
  policy-templates:
    - objectDefinition:
        apiVersion: policy.open-cluster-management.io/v1
        kind: ConfigurationPolicy
        metadata: {name: tuning-v1}
        spec:
          remediationAction: inform
          severity: low
          object-templates:
            - complianceType: musthave
              objectDefinition:
                apiVersion: v1
                kind: ConfigMap
                metadata: {name: tuning, namespace: ran}
                data: {profile: v1}
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata: {name: unfinished, namespace: fleet}
spec:
  predicates:
    - requiredClusterSelector:
        labelSelector:
          matchLabels: {example.com/tuning: v2-unfinished}
  # A site that reboots or drops out must stay bound.
  tolerations:
    - {key: cluster.open-cluster-management.io/unreachable, operator: Exists}
    - {key: cluster.open-cluster-management.io/unavailable, operator: Exists}
---
apiVersion: policy.open-cluster-management.io/v1
kind: PlacementBinding
metadata: {name: unfinished, namespace: fleet}
placementRef: {apiGroup: cluster.open-cluster-management.io, kind: Placement, name: unfinished}
subjects:
  - {apiGroup: policy.open-cluster-management.io, kind: Policy, name: tuning-v1}
