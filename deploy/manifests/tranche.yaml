# Made from deploy/chart by scripts/render-manifests. Do not edit.
---
# Source: tranche/templates/network-policy.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tranche
  namespace: "tranche"
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: tranche
  policyTypes: [Ingress, Egress]
  # Probes come from the pod's own node, which is always let in.
  ingress:
    - ports:
        - port: 8080
  egress:
    - {}
---
# Source: tranche/templates/disruption-budget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tranche
  namespace: "tranche"
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: tranche
---
# Source: tranche/templates/controller-role.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tranche
  namespace: "tranche"
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
---
# Source: tranche/templates/controller-role.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-controller
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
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
    resources: [rolloutpauses, rolloutresumes, rolloutcancels, rolloutretries, rolloutskips, rolloutapprovals, freezes, unfreezes]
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
# Source: tranche/templates/steering-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-pause
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [ran.openshift.io]
    resources: [clustergroupupgrades]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [campaigns]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [rolloutpauses, rolloutresumes, rolloutcancels, rolloutretries, rolloutskips, rolloutapprovals, freezes, unfreezes]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [rolloutpauses]
    verbs: [create]
---
# Source: tranche/templates/steering-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-resume
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [ran.openshift.io]
    resources: [clustergroupupgrades]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [campaigns]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [rolloutpauses, rolloutresumes, rolloutcancels, rolloutretries, rolloutskips, rolloutapprovals, freezes, unfreezes]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [rolloutresumes]
    verbs: [create]
---
# Source: tranche/templates/steering-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-cancel
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [ran.openshift.io]
    resources: [clustergroupupgrades]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [campaigns]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [rolloutpauses, rolloutresumes, rolloutcancels, rolloutretries, rolloutskips, rolloutapprovals, freezes, unfreezes]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [rolloutcancels]
    verbs: [create]
---
# Source: tranche/templates/steering-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-retry
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [ran.openshift.io]
    resources: [clustergroupupgrades]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [campaigns]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [rolloutpauses, rolloutresumes, rolloutcancels, rolloutretries, rolloutskips, rolloutapprovals, freezes, unfreezes]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [rolloutretries]
    verbs: [create]
---
# Source: tranche/templates/steering-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-skip
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [ran.openshift.io]
    resources: [clustergroupupgrades]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [campaigns]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [rolloutpauses, rolloutresumes, rolloutcancels, rolloutretries, rolloutskips, rolloutapprovals, freezes, unfreezes]
    verbs: [get, list, watch]
  # For selectors.
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters]
    verbs: [list]
  - apiGroups: [tranche.dev]
    resources: [rolloutskips]
    verbs: [create]
---
# Source: tranche/templates/steering-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-approver
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [ran.openshift.io]
    resources: [clustergroupupgrades]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [campaigns]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [rolloutpauses, rolloutresumes, rolloutcancels, rolloutretries, rolloutskips, rolloutapprovals, freezes, unfreezes]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [rolloutapprovals]
    verbs: [create]
---
# Source: tranche/templates/steering-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-freeze
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [ran.openshift.io]
    resources: [clustergroupupgrades]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [campaigns]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [rolloutpauses, rolloutresumes, rolloutcancels, rolloutretries, rolloutskips, rolloutapprovals, freezes, unfreezes]
    verbs: [get, list, watch]
  # For selectors.
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters]
    verbs: [list]
  - apiGroups: [tranche.dev]
    resources: [freezes]
    verbs: [create]
---
# Source: tranche/templates/steering-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-unfreeze
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [ran.openshift.io]
    resources: [clustergroupupgrades]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [campaigns]
    verbs: [get, list, watch]
  - apiGroups: [tranche.dev]
    resources: [rolloutpauses, rolloutresumes, rolloutcancels, rolloutretries, rolloutskips, rolloutapprovals, freezes, unfreezes]
    verbs: [get, list, watch]
  # For selectors.
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters]
    verbs: [list]
  - apiGroups: [tranche.dev]
    resources: [unfreezes]
    verbs: [create]
---
# Source: tranche/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-viewer
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
rules:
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
  - apiGroups: [tranche.dev]
    resources: [rolloutpauses, rolloutresumes, rolloutcancels, rolloutretries, rolloutskips, rolloutapprovals, freezes, unfreezes]
    verbs: [get, list, watch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters]
    verbs: [get, list, watch]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [get, list, watch]
---
# Source: tranche/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-operator
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
rules:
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
  - apiGroups: [tranche.dev]
    resources: [rolloutpauses, rolloutresumes, rolloutcancels, rolloutretries, rolloutskips, rolloutapprovals, freezes, unfreezes]
    verbs: [get, list, watch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters]
    verbs: [get, list, watch]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [get, list, watch]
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
# Source: tranche/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-restorer
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [tranche.dev]
    resources: [rolloutpauses, rolloutresumes, rolloutcancels, rolloutretries, rolloutskips, rolloutapprovals, freezes, unfreezes]
    verbs: [get, list, create, restore]
---
# Source: tranche/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-plugin-admin
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [tranche.dev]
    resources: [plugins, pluginrequirements, pluginrevocations]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [tranche.dev]
    resources: [plugincalls]
    verbs: [get, list, watch, delete]
---
# Source: tranche/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-metrics-reader
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
# Source: tranche/templates/work-agent-role.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-work-agent
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: 0.1.0
    open-cluster-management.io/aggregate-to-work: "true"
rules:
  - apiGroups: [tranche.dev]
    resources: [campaigns]
    verbs: [get, list, watch, create, update, patch, delete]
  # A copied Freeze keeps the name of whoever made it on the top hub, which takes the verb `restore`.
  - apiGroups: [tranche.dev]
    resources: [freezes]
    verbs: [get, list, watch, create, update, patch, delete, restore]
---
# Source: tranche/templates/controller-role.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tranche-controller
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tranche-controller
subjects:
  - kind: ServiceAccount
    name: tranche
    namespace: "tranche"
---
# Source: tranche/templates/component-copies-role.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tranche-component-copies
  namespace: "tranche"
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
rules:
  # The copies of plugins' components. Their names hold digests, so RBAC cannot list them.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, delete]
---
# Source: tranche/templates/lease-role.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tranche-leader-election
  namespace: "tranche"
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # TALM's own Lease.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [9a2365a3.openshift.io]
    verbs: [get, update]
---
# Source: tranche/templates/component-copies-role.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tranche-component-copies
  namespace: "tranche"
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tranche-component-copies
subjects:
  - kind: ServiceAccount
    name: tranche
    namespace: "tranche"
---
# Source: tranche/templates/lease-role.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tranche-leader-election
  namespace: "tranche"
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tranche-leader-election
subjects:
  - kind: ServiceAccount
    name: tranche
    namespace: "tranche"
---
# Source: tranche/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: tranche-metrics
  namespace: "tranche"
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: tranche
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
---
# Source: tranche/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tranche
  namespace: "tranche"
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: tranche
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tranche
        app.kubernetes.io/version: "0.1.0"
    spec:
      serviceAccountName: tranche
      # No user is named: OpenShift assigns one, and elsewhere the image's holds.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: tranche
          image: "localhost/tranche:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --leader-elect
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
            - --log-format=json
            - --cache-dir=/var/cache/tranche/plugins
          ports:
            - name: metrics
              containerPort: 8080
            - name: health
              containerPort: 8081
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 200m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: cache
              mountPath: /var/cache/tranche
      volumes:
        - name: cache
          emptyDir: {}
      # Only a preference, since a hub may have one node.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: tranche
---
# Source: tranche/templates/approval-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tranche-approval
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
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
# Source: tranche/templates/request-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tranche-requests
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [tranche.dev]
        apiVersions: ["*"]
        resources: [rolloutpauses, rolloutresumes, rolloutcancels, rolloutretries, rolloutskips, rolloutapprovals, freezes, unfreezes]
        operations: [CREATE]
  validations:
    - expression: object.spec.by == request.userInfo.username || authorizer.requestResource.check('restore').allowed()
      messageExpression: "'spec.by must be your own name, which is ' + request.userInfo.username"
---
# Source: tranche/templates/approval-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tranche-approval
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: tranche-approval
  validationActions: [Deny]
---
# Source: tranche/templates/request-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tranche-requests
  labels:
    app.kubernetes.io/name: tranche
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: tranche-requests
  validationActions: [Deny]
