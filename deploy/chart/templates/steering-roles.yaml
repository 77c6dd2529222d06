{{- /* A role for each verb. Each reads what its command is judged against, and creates one kind of request. */ -}}

{{- range $role := list "pause" "resume" "cancel" "retry" "skip" "approver" "freeze" "unfreeze" }}
{{- $kinds := dict "approver" "rolloutapprovals" "retry" "rolloutretries" "freeze" "freezes" "unfreeze" "unfreezes" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-{{ $role }}
  labels: {{- include "tranche.labels" $ | nindent 4 }}
rules:
  - apiGroups: [ran.openshift.io]
    resources: [clustergroupupgrades]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [campaigns]
    verbs: [get, list, watch]
  {{- include "tranche.readRequests" $ | nindent 2 }}
  {{- if has $role (list "skip" "freeze" "unfreeze") }}
  # For selectors.
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters]
    verbs: [list]
  {{- end }}
  - apiGroups: [tranche.dev]
    resources: [{{ get $kinds $role | default (printf "rollout%ss" $role) }}]
    verbs: [create]
{{- end }}
