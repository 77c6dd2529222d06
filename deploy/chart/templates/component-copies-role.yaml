apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tranche-component-copies
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tranche.labels" $ | nindent 4 }}
rules:
  # The copies of plugins' components. Their names hold digests, so RBAC cannot list them.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tranche-component-copies
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tranche.labels" $ | nindent 4 }}
{{ include "tranche.bind" (list $ "Role" "tranche-component-copies") }}
