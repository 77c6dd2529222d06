# Pulls the release by day, while the rollout is disabled. At night it backs the sites up and upgrades them.
apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata:
  name: upgrade
  namespace: fleet
spec:
  enable: false
  preCaching: true
  preCachingConfigRef:
    name: small-disks
  backup: true
  clusters: [north, east, south, west]
  managedPolicies: [platform-upgrade]
  remediationStrategy:
    maxConcurrency: 2
    timeout: 240
---
apiVersion: ran.openshift.io/v1alpha1
kind: PreCachingConfig
metadata:
  name: small-disks
  namespace: fleet
spec:
  spaceRequired: 25 GiB
  excludePrecachePatterns: [aws, azure, vsphere]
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
        metadata:
          name: platform-upgrade
        spec:
          object-templates:
            - complianceType: musthave
              objectDefinition:
                apiVersion: config.openshift.io/v1
                kind: ClusterVersion
                metadata:
                  name: version
                spec:
                  upstream: https://updates.example.com/graph
                  channel: stable-4.18
                  desiredUpdate:
                    version: 4.18.9
