{{/* A hub has one Tranche, so names are fixed and do not hold the release's. */}}

{{- define "tranche.selector" -}}
app.kubernetes.io/name: tranche
{{- end }}

{{- define "tranche.labels" -}}
{{ include "tranche.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The same and more. It takes the chart's context and the other labels. */}}
{{- define "tranche.labelsWith" -}}
{{ merge (include "tranche.labels" (first .) | fromYaml) (last .) | toYaml }}
{{- end }}

{{- define "tranche.image" -}}
{{- with .Values.image }}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* The Secret with the metrics' certificate, or nothing if that is self-signed. */}}
{{- define "tranche.tlsSecret" -}}
{{- with .Values.metrics.tls }}
{{- .secretName | default (ternary "tranche-metrics-tls" "" .openshiftServiceCA) }}
{{- end }}
{{- end }}

{{/* The end of a binding to the controller's account. It takes the chart's context, the role's kind and its name. */}}
{{- define "tranche.bind" -}}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ index . 1 }}
  name: {{ index . 2 }}
subjects:
  - kind: ServiceAccount
    name: tranche
    namespace: {{ (first .).Release.Namespace | quote }}
{{- end }}

{{/* Binds a ClusterRole to it in some namespaces, or with "*" in all. It takes the chart's context, the role and those. */}}
{{- define "tranche.bindIn" -}}
{{- $root := first . }}
{{- $role := index . 1 }}
{{- range last . }}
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
  name: {{ $role }}
  labels: {{- include "tranche.labels" $root | nindent 4 }}
{{ include "tranche.bind" (list $root "ClusterRole" $role) }}
{{- end }}
{{- end }}

{{/* The kinds of operators' requests. */}}
{{- define "tranche.requestKinds" -}}
[rolloutpauses, rolloutresumes, rolloutcancels, rolloutretries, rolloutskips, rolloutapprovals, freezes, unfreezes]
{{- end }}

{{- define "tranche.readRequests" -}}
- apiGroups: [tranche.dev]
  resources: {{ include "tranche.requestKinds" . }}
  verbs: [get, list, watch]
{{- end }}
