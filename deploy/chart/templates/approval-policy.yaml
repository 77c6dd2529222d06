{{- if .Values.approval.admissionPolicy }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tranche-approval
  labels: {{- include "tranche.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [ran.openshift.io]
        apiVersions: ["*"]
        resources: [clustergroupupgrades]
        operations: [CREATE, UPDATE]
  variables:
    - name: prefix
      expression: "'approval.tranche.dev/'"
    - name: before
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
    - name: after
      expression: "object.metadata.?annotations.orValue({})"
    - name: given
      expression: >-
        variables.after.filter(key, key.startsWith(variables.prefix) &&
          !(key in variables.before && variables.before[key] == variables.after[key]))
    - name: removed
      expression: >-
        variables.before.filter(key, key.startsWith(variables.prefix) && !(key in variables.after))
    - name: waiting
      expression: >-
        oldObject == null ? [] : oldObject.?status.?conditions.orValue([])
          .filter(it, it.type.endsWith('.tranche.dev/Approved') && it.reason == 'WaitingForApproval')
          .map(it, variables.prefix + it.message.split(' ')[1])
  validations:
    # Not a verb on the rollout itself: OLM gives every project's admin all of those, by a wildcard.
    - expression: >-
        size(variables.given) + size(variables.removed) == 0 ||
          authorizer.group('tranche.dev').resource('rolloutapprovals').namespace(request.namespace)
            .check('create').allowed()
      reason: Forbidden
      message: only an approver may add, change or remove an approval; the ClusterRole tranche-approver makes one
    - expression: >-
        variables.given.all(key, variables.after[key].startsWith(request.userInfo.username + ' ') &&
          variables.after[key].substring(size(request.userInfo.username) + 1)
            .matches('^[0-9]{4}(-[0-9]{2}){2}T[0-9]{2}(:[0-9]{2}){2}([.][0-9]+)?(Z|[+-][0-9]{2}:[0-9]{2})$'))
      messageExpression: >-
        'an approval must be your own name and an RFC 3339 time, as in "' + request.userInfo.username +
        ' 2026-03-14T22:00:00Z"'
    - expression: variables.given.all(key, key in variables.waiting)
      message: only a stage that is waiting can be approved; the rollout's Approved condition names it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tranche-approval
  labels: {{- include "tranche.labels" $ | nindent 4 }}
spec:
  policyName: tranche-approval
  validationActions: [Deny]
{{- end }}
