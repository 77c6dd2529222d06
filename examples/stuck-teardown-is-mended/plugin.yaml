# All three remedies are granted. Take them out, and the sites are only diagnosed.
apiVersion: tranche.dev/v1alpha1
kind: Plugin
metadata:
  name: site-teardown
spec:
  source: {builtin: site-teardown}
  limits: {timeMillis: 30000}
  grants:
    events: true
    hubReads:
      - {kind: Namespace, namespaces: ["*"]}
      - {kind: Secret, namespaces: ["*"]}
      - {group: metal3.io, kind: BareMetalHost, namespaces: ["*"]}
    remedies:
      # 1. Free a Secret that no host uses.
      - {kind: Secret, finalizers: [baremetalhost.metal3.io/secret]}
      # 2. Switch cleaning off.
      - {group: metal3.io, kind: BareMetalHost, fields: [/spec/automatedCleaningMode]}
      # 3. Remove a host's own finalizers.
      - group: metal3.io
        kind: BareMetalHost
        finalizers: [baremetalhost.metal3.io, bmac.agent-install.openshift.io/deprovision]
