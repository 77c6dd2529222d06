# With no Placement among the files, the simulator binds each policy to every cluster.
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata:
  name: tuning
  namespace: ztp-group
  annotations: {ran.openshift.io/ztp-deploy-wave: "10"}
spec:
  disabled: false
  remediationAction: inform
  policy-templates:
    - objectDefinition:
        apiVersion: policy.open-cluster-management.io/v1
        kind: ConfigurationPolicy
        metadata: {name: tuning}
        spec:
          object-templates:
            - complianceType: musthave
              objectDefinition:
                apiVersion: performance.openshift.io/v2
                kind: PerformanceProfile
                metadata: {name: du}
                spec:
                  cpu: {reserved: 0-1, isolated: 2-31}
---
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata:
  name: namespaces
  namespace: ztp-common
  annotations: {ran.openshift.io/ztp-deploy-wave: "2"}
spec:
  disabled: false
  remediationAction: inform
  policy-templates:
    - objectDefinition:
        apiVersion: policy.open-cluster-management.io/v1
        kind: ConfigurationPolicy
        metadata: {name: namespaces}
        spec:
          object-templates:
            - complianceType: musthave
              objectDefinition:
                apiVersion: v1
                kind: Namespace
                metadata: {name: openshift-ptp}
