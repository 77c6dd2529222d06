apiVersion: tranche.dev/v1alpha1
kind: Plugin
metadata:
  name: ansible-job
spec:
  # For a hub, put here the source that `tranche plugin push` prints.
  source:
    file: plugin.wasm
  settings: {namespace: automation, secret: automation-controller, template: drain-site}
  overridable: [template]
  grants:
    hubObjects:
      - {group: tower.ansible.com, kind: AnsibleJob, namespaces: [automation]}
