{{- /* None is bound or aggregated: a rollout in any namespace reaches the whole fleet. None may write a status. */ -}}

{{- define "tranche.viewerRules" -}}
- apiGroups: [ran.openshift.io]
  resources: [clustergroupupgrades, precachingconfigs]
  verbs: [get, list, watch]
- apiGroups: [lcm.openshift.io]
  resources: [imagebasedgroupupgrades]
  verbs: [get, list, watch]
# Not plugincalls, which hold what plugins have read.
- apiGroups: [tranche.dev]
  resources: [campaigns, plugins, pluginrequirements, pluginrevocations]
  verbs: [get, list, watch]
{{ include "tranche.readRequests" . }}
- apiGroups: [cluster.open-cluster-management.io]
  resources: [managedclusters]
  verbs: [get, list, watch]
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [get, list, watch]
{{- end -}}

apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-viewer
  labels: {{- include "tranche.labels" $ | nindent 4 }}
rules:
  {{- include "tranche.viewerRules" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-operator
  labels: {{- include "tranche.labels" $ | nindent 4 }}
rules:
  {{- include "tranche.viewerRules" . | nindent 2 }}
  # For --from-hub. Not for viewers, since a policy may hold a copy of a secret. ManifestWorkReplicaSets are left out:
  # an image-based upgrade copies the Secret that it names into one, so an operator could read any.
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclustersetbindings]
    verbs: [list]
  - apiGroups: [policy.open-cluster-management.io]
    resources: [policies]
    verbs: [get, list, watch]
  - apiGroups: [ran.openshift.io]
    resources: [clustergroupupgrades, precachingconfigs]
    verbs: [create, update, patch, delete]
  - apiGroups: [lcm.openshift.io]
    resources: [imagebasedgroupupgrades]
    verbs: [create, update, patch, delete]
  - apiGroups: [tranche.dev]
    resources: [campaigns]
    verbs: [create, update, patch, delete]
  # Every verb but approve.
  - apiGroups: [tranche.dev]
    resources: [rolloutpauses, rolloutresumes, rolloutcancels, rolloutretries, rolloutskips, freezes, unfreezes]
    verbs: [create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-restorer
  labels: {{- include "tranche.labels" $ | nindent 4 }}
rules:
  - apiGroups: [tranche.dev]
    resources: {{ include "tranche.requestKinds" $ }}
    verbs: [get, list, create, restore]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-plugin-admin
  labels: {{- include "tranche.labels" $ | nindent 4 }}
rules:
  - apiGroups: [tranche.dev]
    resources: [plugins, pluginrequirements, pluginrevocations]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [tranche.dev]
    resources: [plugincalls]
    verbs: [get, list, watch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-metrics-reader
  labels: {{- include "tranche.labels" $ | nindent 4 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
