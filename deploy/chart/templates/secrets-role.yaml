{{- with .Values.rbac.secretNamespaces -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-secrets
  labels: {{- include "tranche.labels" $ | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
{{- range . }}
---
apiVersion: rbac.authorization.k8s.io/v1
{{- if eq . "*" }}
kind: ClusterRoleBinding
metadata:
{{- else }}
kind: RoleBinding
metadata:
  namespace: {{ quote . }}
{{- end }}
  name: tranche-secrets
  labels: {{- include "tranche.labels" $ | nindent 4 }}
{{ include "tranche.bind" (list $ "ClusterRole" "tranche-secrets") }}
{{- end }}
{{- end }}
