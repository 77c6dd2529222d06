{{- if .Values.metrics.serviceMonitor.enabled -}}
# Scrapes use an account that can do nothing else, and not Prometheus's own.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tranche-scraper
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tranche.labels" $ | nindent 4 }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: tranche-scraper
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tranche.labels" $ | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: tranche-scraper
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tranche-scraper
  labels: {{- include "tranche.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tranche-metrics-reader
subjects:
  - kind: ServiceAccount
    name: tranche-scraper
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: tranche
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tranche.labelsWith" (list $ .Values.metrics.serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "tranche.selector" . | nindent 6 }}
  # The alerts look for job="tranche".
  jobLabel: app.kubernetes.io/name
  endpoints:
    - port: metrics
      scheme: https
      interval: {{ .Values.metrics.serviceMonitor.interval }}
      authorization:
        credentials:
          name: tranche-scraper
          key: token
      tlsConfig:
        serverName: tranche-metrics.{{ .Release.Namespace }}.svc
        {{- if .Values.metrics.tls.openshiftServiceCA }}
        ca:
          configMap:
            name: openshift-service-ca.crt
            key: service-ca.crt
        {{- else if .Values.metrics.tls.secretName }}
        ca:
          secret:
            name: {{ .Values.metrics.tls.secretName | quote }}
            key: ca.crt
        {{- else }}
        insecureSkipVerify: true
        {{- end }}
{{- end }}
