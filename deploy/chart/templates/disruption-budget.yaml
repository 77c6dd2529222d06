apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tranche
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tranche.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "tranche.selector" . | nindent 6 }}
