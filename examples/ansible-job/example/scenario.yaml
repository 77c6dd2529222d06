# The job for east succeeds, and that for west fails. Only east is upgraded, and both jobs are removed.
apiVersion: tranche.dev/v1alpha1
kind: Scenario
start: 2026-03-14T22:00:00Z
takes: 35m
edits:
  - at: 4m
    patch: {kind: AnsibleJob, name: automation/east-upgrade, merge: {status: {ansibleJobResult: {status: successful}}}}
  - at: 6m
    patch: {kind: AnsibleJob, name: automation/west-upgrade, merge: {status: {ansibleJobResult: {status: failed}}}}
