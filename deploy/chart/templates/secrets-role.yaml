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
{{- include "tranche.bindIn" (list $ "tranche-secrets" .) }}
{{- end }}
