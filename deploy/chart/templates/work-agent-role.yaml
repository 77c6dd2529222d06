{{- /* On a hub that is another's managed cluster, OCM's klusterlet gives its work agent every role with this label. */ -}}

apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-work-agent
  labels: {{- include "tranche.labelsWith" (list $ (dict "open-cluster-management.io/aggregate-to-work" "true")) | nindent 4 }}
rules:
  - apiGroups: [tranche.dev]
    resources: [campaigns]
    verbs: [get, list, watch, create, update, patch, delete]
  # A copied Freeze keeps the name of whoever made it on the top hub, which takes the verb `restore`.
  - apiGroups: [tranche.dev]
    resources: [freezes]
    verbs: [get, list, watch, create, update, patch, delete, restore]
