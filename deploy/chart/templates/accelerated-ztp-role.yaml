{{- with .Values.rbac.acceleratedZtpNamespaces -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-accelerated-ztp
  labels: {{- include "tranche.labels" $ | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, patch]
{{- include "tranche.bindIn" (list $ "tranche-accelerated-ztp" .) }}
{{- end }}
