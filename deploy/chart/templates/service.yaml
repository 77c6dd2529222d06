apiVersion: v1
kind: Service
metadata:
  name: tranche-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tranche.labels" $ | nindent 4 }}
  {{- if .Values.metrics.tls.openshiftServiceCA }}
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: {{ include "tranche.tlsSecret" . | quote }}
  {{- end }}
spec:
  selector: {{- include "tranche.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
