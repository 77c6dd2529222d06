{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tranche
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tranche.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "tranche.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  # Probes come from the pod's own node, which is always let in.
  ingress:
    - ports:
        - port: 8080
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
  egress: {{- toYaml .Values.networkPolicy.egress | nindent 4 }}
{{- end }}
