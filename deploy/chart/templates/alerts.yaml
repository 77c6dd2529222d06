{{- if .Values.metrics.alerts.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: tranche
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tranche.labelsWith" (list $ .Values.metrics.alerts.labels) | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
