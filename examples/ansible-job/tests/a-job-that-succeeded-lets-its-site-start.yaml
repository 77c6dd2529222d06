point: cluster-start
manifests: [../example/rollout.yaml]
clusters: [east]
objects:
  - apiVersion: tower.ansible.com/v1alpha1
    kind: AnsibleJob
    metadata: {namespace: automation, name: east-upgrade}
    status:
      ansibleJobResult: {status: successful}
