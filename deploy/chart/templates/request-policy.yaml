{{- /* No API call has the verb `restore`. It marks those who bring other people's requests back from a backup,
or from a top hub. */ -}}

{{- if .Values.approval.admissionPolicy }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tranche-requests
  labels: {{- include "tranche.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [tranche.dev]
        apiVersions: ["*"]
        resources: {{ include "tranche.requestKinds" $ }}
        operations: [CREATE]
  validations:
    - expression: object.spec.by == request.userInfo.username || authorizer.requestResource.check('restore').allowed()
      messageExpression: "'spec.by must be your own name, which is ' + request.userInfo.username"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tranche-requests
  labels: {{- include "tranche.labels" $ | nindent 4 }}
spec:
  policyName: tranche-requests
  validationActions: [Deny]
{{- end }}
