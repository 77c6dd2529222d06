{{- with .Values.rbac.pluginRules -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-plugin-grants
  labels: {{- include "tranche.labels" $ | nindent 4 }}
rules: {{- toYaml . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tranche-plugin-grants
  labels: {{- include "tranche.labels" $ | nindent 4 }}
{{ include "tranche.bind" (list $ "ClusterRole" "tranche-plugin-grants") }}
{{- end }}
