{{- if .Values.metrics.dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: tranche-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tranche.labelsWith" (list $ .Values.metrics.dashboard.labels) | nindent 4 }}
data:
  tranche.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
