# Red Hat bug 2117038: a stuck first batch used up the whole timeout, and the second was never enforced.
# Here each gets its half: spoke-1 is withdrawn and spoke-2 enforced at 9:00, and the rollout ends at 18:00.
apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata:
  name: stuck
  namespace: default
spec:
  clusters:
    - spoke-1
    - spoke-2
  managedPolicies:
    - conflicting-config
  remediationStrategy:
    maxConcurrency: 1
    timeout: 18
