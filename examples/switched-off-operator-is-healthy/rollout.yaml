# The samples operator is Removed on one site and Unmanaged on another, as in Red Hat's bug 1746342. Both are healthy,
# and the report says what is switched off. On the third site it is down by accident, so that one is not started.
apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata:
  name: upgrade
  namespace: fleet
spec:
  clusters: [removed, unmanaged, broken]
  managedPolicies: [platform-upgrade, operators]
  remediationStrategy: {maxConcurrency: 3, timeout: 240}
  plugins:
    - name: upgrade-health
---
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata:
  name: platform-upgrade
  namespace: fleet
spec:
  disabled: false
  remediationAction: inform
  policy-templates:
    - objectDefinition:
        apiVersion: policy.open-cluster-management.io/v1
        kind: ConfigurationPolicy
        metadata: {name: platform-upgrade}
        spec:
          object-templates:
            - complianceType: musthave
              objectDefinition:
                apiVersion: config.openshift.io/v1
                kind: ClusterVersion
                metadata: {name: version}
                spec:
                  desiredUpdate: {version: 4.16.3}
---
apiVersion: tranche.dev/v1alpha1
kind: Plugin
metadata:
  name: upgrade-health
spec:
  source: {builtin: upgrade-health}
  grants:
    spokeReads:
      - {group: config.openshift.io, kind: ClusterVersion}
      - {group: config.openshift.io, kind: ClusterOperator}
    hubReads:
      - {group: policy.open-cluster-management.io, kind: Policy, namespaces: ["*"]}
  settings:
    startWaitMinutes: 1
