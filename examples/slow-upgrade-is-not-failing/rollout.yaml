# The network operator is late on two sites, one of which calls that "Unable to apply", as in Red Hat's bug 1825006.
# Both are slow, and finish. On the third site the operator is down: that one is failing, and is failed early.
apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata:
  name: upgrade
  namespace: fleet
spec:
  clusters: [late, late-old, broken]
  managedPolicies: [platform-upgrade]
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
    failEarly: true
