{{- /* No request has the verb `approve`. The admission policy asks whether a user has it. */ -}}

apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-approver
  labels: {{- include "tranche.labels" $ | nindent 4 }}
rules:
  - apiGroups: [ran.openshift.io]
    resources: [clustergroupupgrades]
    verbs: [get, list, watch, patch, approve]
