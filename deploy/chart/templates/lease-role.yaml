{{- $namespace := .Values.leaderElection.namespace | default .Release.Namespace -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tranche-leader-election
  namespace: {{ $namespace | quote }}
  labels: {{- include "tranche.labels" $ | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # TALM's own Lease.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [9a2365a3.openshift.io]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tranche-leader-election
  namespace: {{ $namespace | quote }}
  labels: {{- include "tranche.labels" $ | nindent 4 }}
{{ include "tranche.bind" (list $ "Role" "tranche-leader-election") }}
