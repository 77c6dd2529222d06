apiVersion: v1
kind: ServiceAccount
metadata:
  name: tranche
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tranche.labels" $ | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-controller
  labels: {{- include "tranche.labels" $ | nindent 4 }}
rules:
  # To write nothing under a CRD that would drop fields.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]

  # Rollouts. Day 0, image-based upgrades and campaigns create them, and a campaign deletes its finished ones.
  - apiGroups: [ran.openshift.io]
    resources: [clustergroupupgrades]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [ran.openshift.io]
    resources: [clustergroupupgrades/status]
    verbs: [patch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [policy.open-cluster-management.io]
    resources: [policies]
    verbs: [get, list, watch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [placements]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [policy.open-cluster-management.io]
    resources: [placementbindings]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps.open-cluster-management.io]
    resources: [placementrules]
    verbs: [get, list, watch, create, patch, delete]
  # To know which clusters a policy is meant for, and which ones a Placement can select.
  - apiGroups: [policy.open-cluster-management.io]
    resources: [policysets]
    verbs: [list, watch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclustersets, managedclustersetbindings]
    verbs: [list, watch]

  # Campaigns, but never their specs.
  - apiGroups: [tranche.dev]
    resources: [campaigns]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [campaigns/status]
    verbs: [patch]

  # What operators ask for.
  - apiGroups: [tranche.dev]
    resources: {{ include "tranche.requestKinds" $ }}
    verbs: [list, watch]

  # Plugins, but never their specs, which hold the grants.
  - apiGroups: [tranche.dev]
    resources: [plugins]
    verbs: [list, watch]
  - apiGroups: [tranche.dev]
    resources: [plugins/status]
    verbs: [patch]
  # The requirements that outlive Plugins, the components that are revoked, and the records of calls.
  - apiGroups: [tranche.dev]
    resources: [pluginrequirements]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [tranche.dev]
    resources: [pluginrevocations]
    verbs: [list, watch]
  - apiGroups: [tranche.dev]
    resources: [plugincalls]
    verbs: [get, list, create, delete]

  # Reading and acting on spokes. ManifestWorks also carry campaigns to other hubs.
  - apiGroups: [view.open-cluster-management.io]
    resources: [managedclusterviews]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [action.open-cluster-management.io]
    resources: [managedclusteractions]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworks]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworkreplicasets]
    verbs: [get, list, watch, create]

  # Pre-caching.
  - apiGroups: [ran.openshift.io]
    resources: [precachingconfigs]
    verbs: [list, watch]

  # Image-based upgrades. Campaigns create, edit and delete their own.
  - apiGroups: [lcm.openshift.io]
    resources: [imagebasedgroupupgrades]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [lcm.openshift.io]
    resources: [imagebasedgroupupgrades/status]
    verbs: [patch]

  # OpenShift asks this of whoever makes an object that blocks its owner's deletion.
  - apiGroups: [lcm.openshift.io]
    resources: [imagebasedgroupupgrades/finalizers]
    verbs: [update]
  - apiGroups: [tranche.dev]
    resources: [campaigns/finalizers]
    verbs: [update]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters/finalizers]
    verbs: [update]

  # Day 0 makes ztp-install. RBAC cannot limit a create to one name.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [create]
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [ztp-install]
    verbs: [get]
  # Overrides, backup content and plugins' components may be in any namespace. Other roles have the writes.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]

  # To stand by while TALM holds its Lease in any namespace.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [9a2365a3.openshift.io]
    verbs: [list, watch]

  # To check each scrape of the metrics.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # To serve them by OpenShift's TLS profile.
  - apiGroups: [config.openshift.io]
    resources: [apiservers]
    resourceNames: [cluster]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tranche-controller
  labels: {{- include "tranche.labels" $ | nindent 4 }}
{{ include "tranche.bind" (list $ "ClusterRole" "tranche-controller") }}
