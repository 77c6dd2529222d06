apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustergroupupgrades.ran.openshift.io
spec:
  group: ran.openshift.io
  names:
    kind: ClusterGroupUpgrade
    plural: clustergroupupgrades
    shortNames:
    - cgu
    singular: clustergroupupgrade
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[-1:].reason
      name: State
      type: string
    - jsonPath: .status.conditions[-1:].message
      name: Details
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Rolls policies over a group of clusters, a batch at a time.
        properties:
          spec:
            description: Rolls policies over a group of clusters, a batch at a time.
            properties:
              actions:
                description: Changes to the clusters' labels and annotations.
                properties:
                  afterCompletion:
                    description: Made on each cluster once it is complete.
                    properties:
                      addClusterAnnotations:
                        additionalProperties:
                          type: string
                        description: Annotations to set.
                        type: object
                      addClusterLabels:
                        additionalProperties:
                          type: string
                        description: Labels to set.
                        type: object
                      deleteClusterLabels:
                        additionalProperties:
                          type: string
                        description: "Deprecated: use removeClusterLabels. Labels to remove; the values are ignored."
                        type: object
                      deleteObjects:
                        default: true
                        description: >-
                          Whether to delete the rollout's Placements and bindings at its end. If not, its
                          last batch stays enforced.
                        type: boolean
                      removeClusterAnnotations:
                        description: Annotations to remove.
                        items:
                          type: string
                        type: array
                      removeClusterLabels:
                        description: Labels to remove.
                        items:
                          type: string
                        type: array
                    type: object
                  beforeEnable:
                    description: Made on every planned cluster when the rollout starts.
                    properties:
                      addClusterAnnotations:
                        additionalProperties:
                          type: string
                        description: Annotations to set.
                        type: object
                      addClusterLabels:
                        additionalProperties:
                          type: string
                        description: Labels to set.
                        type: object
                      deleteClusterLabels:
                        additionalProperties:
                          type: string
                        description: "Deprecated: use removeClusterLabels. Labels to remove; the values are ignored."
                        type: object
                      removeClusterAnnotations:
                        description: Annotations to remove.
                        items:
                          type: string
                        type: array
                      removeClusterLabels:
                        description: Labels to remove.
                        items:
                          type: string
                        type: array
                    type: object
                type: object
              allowDowngradeTo:
                description: >-
                  OpenShift versions that may be enforced on clusters that report a higher one.
                  Otherwise those are refused.
                items:
                  type: string
                type: array
              backup:
                default: false
                description: Deprecated. Whether to back the clusters up before the start.
                type: boolean
              batchTimeoutAction:
                description: "What follows a batch's timeout: `Continue` (the default) or `Abort`, in any letter case."
                type: string
              blockingCRs:
                description: ClusterGroupUpgrades that must succeed before this one starts.
                items:
                  description: Names an object.
                  properties:
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace; by default the ClusterGroupUpgrade's own.
                      type: string
                  type: object
                type: array
              cancel:
                description: Ends the rollout now, and withdraws all enforcement.
                type: boolean
              clusterLabelSelectors:
                description: Clusters by label. A cluster that matches any one selector is selected.
                items:
                  description: >-
                    A label selector is a label query over a set of resources. The result of
                    matchLabels and matchExpressions are ANDed. An empty label selector matches all
                    objects. A null label selector matches no objects.
                  properties:
                    matchExpressions:
                      description: >-
                        matchExpressions is a list of label selector requirements. The requirements are
                        ANDed.
                      items:
                        description: >-
                          A label selector requirement is a selector that contains values, a key, and an
                          operator that relates the key and values.
                        properties:
                          key:
                            description: key is the label key that the selector applies to.
                            type: string
                          operator:
                            description: >-
                              operator represents a key's relationship to a set of values. Valid operators
                              are In, NotIn, Exists and DoesNotExist.
                            type: string
                          values:
                            description: >-
                              values is an array of string values. If the operator is In or NotIn, the values
                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                              array must be empty. This array is replaced during a strategic merge patch.
                            items:
                              type: string
                            type: array
                        required:
                        - key
                        - operator
                        type: object
                      type: array
                    matchLabels:
                      additionalProperties:
                        type: string
                      description: >-
                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                        "key", the operator is "In", and the values array contains only "value". The
                        requirements are ANDed.
                      type: object
                  type: object
                type: array
              clusterSelector:
                description: "Deprecated: use clusterLabelSelectors. Each is `key=value`, or `key` for a label with an empty value."
                items:
                  type: string
                type: array
              clusters:
                description: Clusters by name, in rollout order.
                items:
                  type: string
                type: array
              enable:
                default: true
                description: Whether the rollout may start. Switching it off later pauses the rollout.
                type: boolean
              managedPolicies:
                description: The names of the root policies to enforce, in order.
                items:
                  type: string
                type: array
              manifestWorkTemplates:
                description: >-
                  The names of the ManifestWorkReplicaSets to roll out instead of policies, in
                  order.
                items:
                  type: string
                type: array
              plugins:
                description: The Plugins that this rollout uses, beside those that it must.
                items:
                  description: A rollout's use of a Plugin.
                  properties:
                    name:
                      description: The Plugin's name.
                      type: string
                    settings:
                      description: >-
                        Settings that replace the Plugin's own. Only those that the Plugin lists as
                        overridable may be given.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                type: array
              preCaching:
                default: false
                description: Whether to pull images onto the clusters before the start.
                type: boolean
              preCachingConfigRef:
                description: The PreCachingConfig to use.
                properties:
                  name:
                    description: The object's name.
                    type: string
                  namespace:
                    description: The object's namespace; by default the ClusterGroupUpgrade's own.
                    type: string
                type: object
              preCachingStrategy:
                description: How many clusters pre-cache at once, and when.
                properties:
                  blackouts:
                    description: >-
                      Local dates on which none begins, such as `2026-12-24` or
                      `2026-12-24..2027-01-02`.
                    items:
                      type: string
                    maxItems: 400
                    type: array
                  defaultZone:
                    description: The zone of a cluster with neither, such as `Europe/Berlin`.
                    nullable: true
                    type: string
                  maxConcurrency:
                    description: The most clusters at once. 0 means all of them.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  timeout:
                    description: Minutes that a cluster's pull may take. 0 means the rollout's `timeout`.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  windows:
                    description: When a cluster may begin, on its own clock. Without any, it may at any time.
                    items:
                      description: >-
                        A span of the day. One that runs over midnight belongs to the day on which it
                        starts.
                      properties:
                        days:
                          description: The days of the week, such as `Mon`; every day by default.
                          items:
                            type: string
                          nullable: true
                          type: array
                        end:
                          description: When it closes, up to `24:00`.
                          type: string
                        start:
                          description: When it opens, such as `22:00`.
                          type: string
                      required:
                      - end
                      - start
                      type: object
                    maxItems: 64
                    type: array
                  zoneKey:
                    description: >-
                      The ManagedCluster's annotation, or else its label, that has its zone;
                      `tranche.dev/time-zone` by default.
                    nullable: true
                    type: string
                type: object
              remediationStrategy:
                description: How fast to go, and for how long.
                properties:
                  canaries:
                    description: >-
                      Clusters that go first, one at a time. If one does not complete, the rollout
                      ends.
                    items:
                      type: string
                    type: array
                  clusterTimeout:
                    description: >-
                      Minutes that each cluster may take, from its own start. 0 means no limit of its
                      own.
                    format: int64
                    type: integer
                  endEarly:
                    description: >-
                      Whether to end once every cluster has had its turn, instead of waiting until
                      the timeout for stragglers.
                    type: boolean
                  maxConcurrency:
                    description: The most clusters at once. 0 means all of them.
                    format: int64
                    type: integer
                  maxFailures:
                    description: |-
                      How many clusters may fail or time out, as a count or as a share of the plan such as `2%`. Past that, no other
                      starts.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  maxFailuresPerLabel:
                    additionalProperties:
                      description: >-
                        IntOrString is a type that can hold an int32 or a string.  When used in JSON or
                        YAML marshalling and unmarshalling, it produces or consumes the inner type. 
                        This allows you to have, for example, a JSON field that can accept a name or number.
                      x-kubernetes-int-or-string: true
                    description: >-
                      The same for each value of a label, by the label's key. Past that, no other
                      cluster with that value starts.
                    type: object
                  mode:
                    description: |-
                      `Batch` (the default): a batch starts when the one before is over. `Sliding`: a cluster starts as soon as
                      another has ended.
                    type: string
                  notAfter:
                    description: A time past which nothing is enforced. No pause, gate or blocker moves it.
                    format: date-time
                    nullable: true
                    type: string
                  timeout:
                    default: 240
                    description: Minutes from the first batch's start to the end of the rollout.
                    format: int64
                    type: integer
                required:
                - maxConcurrency
                type: object
              retry:
                description: >-
                  Raise this after a rollout has ended without success, to run it again on the
                  clusters that did not complete.
                format: int64
                type: integer
              retryRelapsed:
                description: >-
                  Whether a retry also takes the clusters that completed and no longer meet the
                  policies.
                type: boolean
            required:
            - remediationStrategy
            type: object
          status:
            description: How far a rollout has come. This is its whole state.
            nullable: true
            properties:
              backup:
                description: The state of the backup.
                nullable: true
                properties:
                  clusters:
                    description: Deprecated, and never filled.
                    items:
                      type: string
                    type: array
                  startedAt:
                    description: When it started.
                    format: date-time
                    nullable: true
                    type: string
                  status:
                    additionalProperties:
                      type: string
                    description: The state of each cluster.
                    type: object
                type: object
              clusters:
                description: How each cluster ended, in the order that they did.
                items:
                  description: How a cluster ended.
                  properties:
                    currentManifestWork:
                      description: The ManifestWork that it had not got past.
                      nullable: true
                      properties:
                        name:
                          description: The template's name.
                          type: string
                        status:
                          description: The state of the work's manifests.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - name
                      type: object
                    currentPolicy:
                      description: The policy that it had not got past.
                      nullable: true
                      properties:
                        name:
                          description: The policy's name.
                          type: string
                        status:
                          description: The cluster's compliance with it.
                          type: string
                      required:
                      - name
                      type: object
                    name:
                      description: The cluster's name.
                      type: string
                    reason:
                      description: Why it did not complete, where the state does not say.
                      type: string
                    state:
                      description: "`complete`, `timedout`, `failed`, `refused`, `removed` or `cancelled`."
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
              computedMaxConcurrency:
                description: The size of a batch.
                format: int64
                type: integer
              conditions:
                description: Plugins' conditions, then the rollout's own.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this speaks of.
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      description: Why, in CamelCase, for programs.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect, in CamelCase.
                      maxLength: 316
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              copiedPolicies:
                description: The enforced copies of policies that an older TALM made.
                items:
                  type: string
                type: array
              managedPoliciesCompliantBeforeUpgrade:
                description: The policies that every selected cluster complied with already.
                items:
                  type: string
                type: array
              managedPoliciesContent:
                additionalProperties:
                  type: string
                description: The operator subscriptions in each policy, as JSON.
                type: object
              managedPoliciesForUpgrade:
                description: The policies that are rolled out, in order.
                items:
                  description: Names an object.
                  properties:
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace; by default the ClusterGroupUpgrade's own.
                      type: string
                  type: object
                type: array
              managedPoliciesNs:
                additionalProperties:
                  type: string
                description: The namespace of each policy that is rolled out.
                type: object
              placementBindings:
                description: The rollout's PlacementBindings.
                items:
                  type: string
                type: array
              placementRules:
                description: >-
                  The rollout's PlacementRules, which stand in for Placements that could not
                  select its clusters.
                items:
                  type: string
                type: array
              placements:
                description: The rollout's Placements.
                items:
                  type: string
                type: array
              precaching:
                description: The state of pre-caching.
                nullable: true
                properties:
                  clusters:
                    description: Deprecated, and never filled.
                    items:
                      type: string
                    type: array
                  spec:
                    description: What is pulled.
                    nullable: true
                    properties:
                      additionalImages:
                        description: Further images.
                        items:
                          type: string
                        type: array
                      excludePrecachePatterns:
                        description: Patterns of images to leave out.
                        items:
                          type: string
                        type: array
                      operatorsIndexes:
                        description: Operator catalog images.
                        items:
                          type: string
                        type: array
                      operatorsPackagesAndChannels:
                        description: Operators, each as `<package>:<channel>`.
                        items:
                          type: string
                        type: array
                      platformImage:
                        description: The OpenShift release image.
                        type: string
                      platformImages:
                        additionalProperties:
                          type: string
                        description: >-
                          The release image of each architecture that the clusters have reported, if the
                          update graph names the image.
                        nullable: true
                        type: object
                      spaceRequired:
                        description: The free disk space needed, in whole GiB.
                        type: string
                    type: object
                  status:
                    additionalProperties:
                      type: string
                    description: The state of each cluster.
                    type: object
                type: object
              remediationPlan:
                description: The clusters of each batch.
                items:
                  items:
                    type: string
                  type: array
                type: array
              safeResourceNames:
                additionalProperties:
                  type: string
                description: The name that each of the rollout's objects was given.
                type: object
              status:
                description: The clock and the current batch.
                nullable: true
                properties:
                  completedAt:
                    description: When the rollout had ended and cleaned up.
                    format: date-time
                    nullable: true
                    type: string
                  currentBatch:
                    description: The current batch, counted from 1.
                    format: int64
                    type: integer
                  currentBatchRemediationProgress:
                    additionalProperties:
                      description: Where a cluster of the current batch is.
                      properties:
                        firstComplaintAt:
                          description: When its soak began, as TALM 4.12 spelt it.
                          format: date-time
                          nullable: true
                          type: string
                        firstCompliantAt:
                          description: When its soak began.
                          format: date-time
                          nullable: true
                          type: string
                        manifestWorkIndex:
                          description: The ManifestWork that it is at, counted from 0.
                          format: int64
                          nullable: true
                          type: integer
                        policyIndex:
                          description: The policy that it is at, counted from 0.
                          format: int64
                          nullable: true
                          type: integer
                        startedAt:
                          description: When it started, if that was not with its batch.
                          format: date-time
                          nullable: true
                          type: string
                        state:
                          description: "`NotStarted`, `InProgress`, `Completed`, or `Stopped` if it ended in any other way."
                          type: string
                      type: object
                    description: Where each cluster of the current batch is.
                    type: object
                  currentBatchStartedAt:
                    description: When the current batch started.
                    format: date-time
                    nullable: true
                    type: string
                  startedAt:
                    description: When the first batch started.
                    format: date-time
                    nullable: true
                    type: string
                type: object
              tranche:
                description: What Tranche records beyond TALM's fields.
                properties:
                  actions:
                    description: The actions that plugins still owe, or will.
                    items:
                      description: Clusters that are at the same place in their actions.
                      properties:
                        claims:
                          description: The places that they hold under gates' claims, each as `<plugin>/<key>`.
                          items:
                            type: string
                          type: array
                        clusters:
                          description: The clusters. An entry with none is about the rollout itself.
                          items:
                            type: string
                          type: array
                        done:
                          description: The plugins that have finished this stage.
                          items:
                            type: string
                          type: array
                        outcome:
                          description: The outcome that they are closing with.
                          type: string
                        owing:
                          description: The plugins that may have acted on them before they stopped acting for real.
                          items:
                            type: string
                          type: array
                        stage:
                          description: "`BeforeEnable`, `Starting`, `Idle`, `Applying`, `Applied` or `Closing`."
                          type: string
                        state:
                          additionalProperties:
                            type: string
                          description: What each plugin asked to keep for its next action.
                          type: object
                      required:
                      - stage
                      type: object
                    type: array
                  approvals:
                    additionalProperties:
                      type: string
                    description: >-
                      The RolloutApprovals that count, by stage. Each is written as in an approval's
                      annotation.
                    type: object
                  attempts:
                    description: The last few attempts before this one.
                    items:
                      description: A run of a rollout that was later retried.
                      properties:
                        completedAt:
                          description: When it had ended.
                          format: date-time
                          nullable: true
                          type: string
                        counts:
                          additionalProperties:
                            format: uint32
                            minimum: 0.0
                            type: integer
                          description: How many clusters had each result.
                          type: object
                        failures:
                          description: >-
                            The first few clusters that started and did not complete, each with its result
                            and reason.
                          items:
                            type: string
                          type: array
                        message:
                          description: The message of that condition.
                          type: string
                        number:
                          description: Which attempt it was, counted from 1.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        reason:
                          description: The reason of its `Succeeded` condition.
                          type: string
                        startedAt:
                          description: When it started, if it did.
                          format: date-time
                          nullable: true
                          type: string
                      required:
                      - message
                      - number
                      - reason
                      type: object
                    type: array
                  broken:
                    additionalProperties:
                      format: date-time
                      type: string
                    description: >-
                      Since when each completed cluster has been non-compliant or unavailable. It has
                      the 200 earliest.
                    type: object
                  causes:
                    description: >-
                      What the hub showed of the clusters that started and did not complete, at the
                      moment that each ended.
                    items:
                      description: Clusters of which the hub showed the same when they ended.
                      properties:
                        available:
                          description: Whether they were available, if their ManagedClusters said.
                          nullable: true
                          type: boolean
                        clusters:
                          description: The clusters.
                          items:
                            type: string
                          type: array
                        policy:
                          description: The policy that they were at, if it reported a violation.
                          nullable: true
                          type: string
                        violation:
                          description: >-
                            What it reported, cut short. Where texts would take too much room they are
                            masked, or replaced by `...`.
                          nullable: true
                          type: string
                      required:
                      - clusters
                      type: object
                    type: array
                  checkedPolicies:
                    description: >-
                      The listed policies that are not rolled out, and that every cluster must still
                      meet.
                    items:
                      description: Names an object.
                      properties:
                        name:
                          description: The object's name.
                          type: string
                        namespace:
                          description: The object's namespace; by default the ClusterGroupUpgrade's own.
                          type: string
                      type: object
                    type: array
                  clearing:
                    description: >-
                      The clusters whose backup is `Starting`, and on which an earlier one's
                      namespace may still exist.
                    items:
                      type: string
                    type: array
                  clock:
                    description: The time that counts against the timeouts.
                    properties:
                      batchStoppedSeconds:
                        description: How many of those seconds fell in the current batch.
                        format: int64
                        type: integer
                      canariesRerunAt:
                        description: >-
                          Since when the other clusters have waited for the canaries to run an edited
                          policy.
                        format: date-time
                        nullable: true
                        type: string
                      clusterTimeout:
                        description: The same for `clusterTimeout`.
                        format: int64
                        type: integer
                      leastSeconds:
                        description: >-
                          The seconds that each cluster of the current batch gets at least, if the
                          batch's share is less.
                        format: int64
                        type: integer
                      stoppedAt:
                        description: Since when the clock has stood still.
                        format: date-time
                        nullable: true
                        type: string
                      stoppedSeconds:
                        description: For how many seconds it stood still before that.
                        format: int64
                        type: integer
                      timeout:
                        description: The last valid `timeout`, which holds while the spec has an invalid one.
                        format: int64
                        type: integer
                    type: object
                  closedState:
                    description: >-
                      What plugins kept for the rollout, and for clusters that did not complete, when
                      those closed. A retry gets it.
                    items:
                      description: What plugins kept for a cluster, or for the rollout, that has closed.
                      properties:
                        attempt:
                          description: The attempt in which it closed, counted from 1.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        cluster:
                          description: The cluster; none for the rollout itself.
                          type: string
                        state:
                          additionalProperties:
                            type: string
                          description: What each plugin asked to keep.
                          type: object
                        turn:
                          description: How many turns it had had in that attempt before.
                          format: uint32
                          minimum: 0.0
                          type: integer
                      required:
                      - attempt
                      - state
                      type: object
                    type: array
                  counts:
                    additionalProperties:
                      format: uint32
                      minimum: 0.0
                      type: integer
                    description: >-
                      How many of the selected clusters have each result, or are `Waiting` or
                      `InFlight`.
                    type: object
                  earlierTurns:
                    additionalProperties:
                      format: uint32
                      minimum: 0.0
                      type: integer
                    description: >-
                      How many turns each cluster has had in this attempt before its present one, if
                      it has had any.
                    type: object
                  hold:
                    description: Why it starts no other cluster, though nobody has paused it.
                    nullable: true
                    properties:
                      reason:
                        description: Its cause, as the reason of `Progressing`.
                        type: string
                      since:
                        description: When it began. A RolloutResume names it by this.
                        format: date-time
                        type: string
                    required:
                    - reason
                    - since
                    type: object
                  objects:
                    description: The objects that have been made for plugins, or may have been.
                    items:
                      description: >-
                        An object that has been made for a plugin, or may have been. It is listed
                        before it is made.
                      properties:
                        attempt:
                          description: How many attempts there had been before.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        cluster:
                          description: The cluster that it is for; none if it is for the rollout itself.
                          type: string
                        group:
                          description: The API group; empty for the core group.
                          type: string
                        keep:
                          description: Whether it stays when its cluster or rollout has closed.
                          type: boolean
                        kind:
                          description: The kind, as manifests spell it.
                          type: string
                        name:
                          description: Its name.
                          type: string
                        namespace:
                          description: Its namespace.
                          type: string
                        onSpoke:
                          description: Whether it is on that cluster, and not on the hub.
                          type: boolean
                        owner:
                          description: The value of its label `tranche.dev/plugin-owner`.
                          type: string
                        plugin:
                          description: The plugin.
                          type: string
                        turn:
                          description: How many turns its cluster had had in this attempt before.
                          format: uint32
                          minimum: 0.0
                          type: integer
                      required:
                      - kind
                      - name
                      - owner
                      - plugin
                      type: object
                    type: array
                  pluginHolds:
                    additionalProperties:
                      type: string
                    description: >-
                      The plugins that have asked for a hold, with their reasons. These stand until
                      someone resumes the rollout.
                    type: object
                  recovering:
                    additionalProperties:
                      format: date-time
                      type: string
                    description: Since when each timed-out cluster that is soaking has been compliant.
                    type: object
                  released:
                    additionalProperties:
                      format: date-time
                      type: string
                    description: >-
                      When someone last released a hold, by its reason, or for a plugin's by
                      `HeldByPlugin/<plugin>`. What had happened by then holds the rollout no more.
                    type: object
                  restore:
                    description: The last restore from a backup that the rollout has gone on after.
                    type: string
                  results:
                    description: >-
                      What `status.clusters` does not say of the selected clusters, grouped by result
                      and reason.
                    items:
                      description: Clusters that have the same result, for the same reason.
                      properties:
                        clusters:
                          description: The clusters.
                          items:
                            type: string
                          type: array
                        reason:
                          description: Why.
                          type: string
                        result:
                          description: "`AlreadyCompliant`, `NotBound`, `NeverStarted`, `Removed`, `Skipped` or `Deselected`; or, if something holds them, `Waiting`."
                          type: string
                      required:
                      - clusters
                      - result
                      type: object
                    type: array
                  retry:
                    description: The value of `spec.retry` that this attempt answers to.
                    format: int64
                    type: integer
                  retrying:
                    description: The clusters of a retry that has yet to start.
                    items:
                      type: string
                    nullable: true
                    type: array
                  sliding:
                    description: Whether the plan's last batch is a sliding window.
                    type: boolean
                  start:
                    description: >-
                      What was true at the start. Absent before then, and in a rollout that TALM
                      started and still runs.
                    nullable: true
                    properties:
                      acting:
                        description: >-
                          Those of them that act for real. One that stops, as in monitor mode, still owes
                          its closing actions.
                        items:
                          type: string
                        type: array
                      actingEarly:
                        description: >-
                          Those that have been called at `before-enable`, and so may have acted on
                          clusters that have not started.
                        items:
                          type: string
                        type: array
                      canaries:
                        default: 0
                        description: How many of the plan's first batches are canaries.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      needsFleetGrant:
                        description: >-
                          Whether they need the grant `fleet` to see other clusters. They do not in a
                          rollout that is older than that grant.
                        type: boolean
                      notOwed:
                        additionalProperties:
                          type: string
                        description: "For each policy, the planned clusters that did not owe it, as positions in the plan from 0: `2,5-9`."
                        type: object
                      offline:
                        description: >-
                          The planned clusters that were unavailable when they started, as positions in
                          the plan.
                        type: string
                      plugins:
                        additionalProperties:
                          type: string
                        description: "The plugins in use, each with the digest of its component. A built-in one has none: it follows Tranche."
                        type: object
                      settings:
                        description: The settings that the spec gave them.
                        items:
                          description: A rollout's use of a Plugin.
                          properties:
                            name:
                              description: The Plugin's name.
                              type: string
                            settings:
                              description: >-
                                Settings that replace the Plugin's own. Only those that the Plugin lists as
                                overridable may be given.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - name
                          type: object
                        type: array
                      spec:
                        description: The spec that the rollout follows.
                        nullable: true
                        properties:
                          canaries:
                            description: "`canaries`."
                            items:
                              type: string
                            type: array
                          fixed:
                            additionalProperties:
                              type: string
                            description: A digest of each field that cannot change after the start, unless that is empty.
                            type: object
                          named:
                            description: The planned clusters that `clusters` names, as positions in the plan.
                            type: string
                          policies:
                            description: "`managedPolicies`."
                            items:
                              type: string
                            type: array
                          unselected:
                            description: >-
                              The clusters that it names and that were not selected, as when a plugin left
                              them out.
                            items:
                              type: string
                            type: array
                        type: object
                      unprepared:
                        description: >-
                          The planned clusters that got no pre-caching or backup, since they read
                          Compliant. They are written the same way.
                        type: string
                    type: object
                  startLabels:
                    additionalProperties:
                      items:
                        description: What one label was on each planned cluster when that started.
                        properties:
                          clusters:
                            default: ""
                            description: |-
                              For each cluster in the order of the plan, the index of its value in base 62 (`0-9A-Za-z`): one digit, or two if
                              there are over 62 values. Dashes stand for none of them. Dots, or the end of the text, mean that it has not started.
                            type: string
                          key:
                            description: Its key.
                            type: string
                          values:
                            default: []
                            description: Its values.
                            items:
                              type: string
                            type: array
                        required:
                        - key
                        type: object
                      type: array
                    description: >-
                      The labels that each plugin has asked to be recorded, as they were when each
                      cluster started.
                    type: object
                  steering:
                    description: The latest requests of operators that concern the rollout, oldest first.
                    items:
                      description: An operator's request.
                      properties:
                        at:
                          description: When.
                          format: date-time
                          type: string
                        by:
                          description: Who asked.
                          type: string
                        name:
                          description: The name of its object.
                          type: string
                        reason:
                          description: Why.
                          type: string
                        subject:
                          description: >-
                            The first clusters of a skip, the stage of an approval, or the selector of a
                            freeze.
                          type: string
                        until:
                          description: When a freeze expires.
                          format: date-time
                          nullable: true
                          type: string
                        verb:
                          description: "`pause`, `resume`, `cancel`, `retry`, `skip`, `approve`, `freeze` or `unfreeze`."
                          type: string
                      required:
                      - at
                      - by
                      - name
                      - verb
                      type: object
                    type: array
                  templates:
                    description: The ManifestWorkReplicaSets that are rolled out, in order.
                    items:
                      type: string
                    type: array
                  texts:
                    description: |-
                      Digests of the policies' text that each of `status.clusters` completed on, in order. An empty entry repeats
                      the one before it, and `-` stands for none.
                    type: string
                  times:
                    description: |-
                      When each of `status.clusters` ran, in order: its start in seconds after the start before it (or after 1970),
                      `+`, and the seconds that it took.
                    type: string
                  waiting:
                    description: What the rollout is waiting for, other than clusters at work.
                    items:
                      type: string
                    type: array
                  warnings:
                    description: What an operator should know, though it stops nothing.
                    items:
                      type: string
                    type: array
                type: object
            type: object
        title: ClusterGroupUpgrade
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: plugins.tranche.dev
spec:
  group: tranche.dev
  names:
    kind: Plugin
    plural: plugins
    singular: plugin
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.type=="Progressing")].status
      name: Progressing
      type: string
    - jsonPath: .status.conditions[?(@.type=="Degraded")].status
      name: Degraded
      type: string
    - jsonPath: .status.conditions[-1:].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[-1:].message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A WebAssembly component that rollouts may use, and what it may do.
        properties:
          spec:
            description: A WebAssembly component that rollouts may use, and what it may do.
            properties:
              allowedNamespaces:
                description: >-
                  The namespaces whose ClusterGroupUpgrades may use it. None means all. `*`
                  stands for any characters.
                items:
                  pattern: ^[a-z0-9*-]+$
                  type: string
                type: array
              grants:
                description: What the plugin may do. Anything else is denied.
                properties:
                  addClusters:
                    description: Whether it may add clusters to a selection, beside dropping and reordering them.
                    type: boolean
                  annotations:
                    description: >-
                      Prefixes of the annotation keys that it may set and remove on its rollout's
                      clusters.
                    items:
                      type: string
                    type: array
                  conditions:
                    description: >-
                      Whether it may put conditions of its own on a rollout. A built-in plugin always
                      may.
                    type: boolean
                  events:
                    description: Whether it may record Events.
                    type: boolean
                  fleet:
                    description: Whether it may look up every managed cluster, and not only those of its rollout.
                    type: boolean
                  http:
                    description: The HTTP endpoints that the host calls for it.
                    items:
                      description: >-
                        What an endpoint's name stands for. A component that asks for one gives only
                        the name and the methods.
                      properties:
                        caBundle:
                          description: Certificates, in PEM, to trust instead of the system's.
                          type: string
                        credentials:
                          description: How the host proves itself to the endpoint.
                          nullable: true
                          properties:
                            header:
                              description: "For Header: the header's name; by default Authorization."
                              type: string
                            scopes:
                              description: "For OAuth2: the scopes to ask for."
                              items:
                                type: string
                              type: array
                            secret:
                              description: The Secret.
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                namespace:
                                  description: The Secret's namespace.
                                  type: string
                              required:
                              - name
                              - namespace
                              type: object
                            tokenURL:
                              description: "For OAuth2: where to get a token with the client credentials grant."
                              type: string
                            type:
                              description: |-
                                Which keys the Secret holds: `value` for Header, `username` and `password` for Basic, `clientID` and
                                `clientSecret` for OAuth2, `tls.crt` and `tls.key` for ClientCertificate.
                              enum:
                              - Header
                              - Basic
                              - OAuth2
                              - ClientCertificate
                              type: string
                          required:
                          - secret
                          - type
                          type: object
                        methods:
                          default: []
                          description: The methods that it may use.
                          items:
                            type: string
                          type: array
                        name:
                          description: The name by which the plugin asks for it.
                          type: string
                        networks:
                          description: |-
                            The networks, in CIDR form, that the URL's host may resolve to. None means any address that is not
                            loopback, link-local or unspecified; a URL that is itself an address is taken as meant.
                          items:
                            type: string
                          type: array
                        pathPrefixes:
                          description: >-
                            The paths under the base URL that it may use, each with all below it. None
                            means all.
                          items:
                            type: string
                          type: array
                        url:
                          default: ""
                          description: The base URL. The plugin's paths are added to it.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  hubObjects:
                    description: The objects that its actions may have the host make on the hub.
                    items:
                      description: The objects of one kind in some namespaces.
                      properties:
                        group:
                          description: The API group; empty for the core group.
                          type: string
                        kind:
                          description: The kind, as manifests spell it.
                          type: string
                        namespaces:
                          default: []
                          description: Their namespaces. `*` covers all, and is what a cluster-scoped kind needs.
                          items:
                            type: string
                          type: array
                      required:
                      - kind
                      type: object
                    type: array
                  hubReads:
                    description: >-
                      The hub objects that it may read. Of a Secret it gets only the metadata,
                      without annotations.
                    items:
                      description: The objects of one kind in some namespaces.
                      properties:
                        group:
                          description: The API group; empty for the core group.
                          type: string
                        kind:
                          description: The kind, as manifests spell it.
                          type: string
                        namespaces:
                          default: []
                          description: Their namespaces. `*` covers all, and is what a cluster-scoped kind needs.
                          items:
                            type: string
                          type: array
                      required:
                      - kind
                      type: object
                    type: array
                  labels:
                    description: >-
                      Prefixes of the label keys that it may set and remove on its rollout's
                      clusters. `""` covers every key.
                    items:
                      type: string
                    type: array
                  remedies:
                    description: The changes that its inspect hook may make to hub objects that it may also read.
                    items:
                      description: Changes that an inspect hook may make to objects of one kind.
                      properties:
                        fields:
                          description: >-
                            The fields that it may set, as JSON pointers under /spec, such as
                            `/spec/automatedCleaningMode`.
                          items:
                            type: string
                          type: array
                        finalizers:
                          description: The finalizers that it may remove.
                          items:
                            type: string
                          type: array
                        group:
                          description: The API group; empty for the core group.
                          type: string
                        kind:
                          description: The kind, as manifests spell it.
                          type: string
                      required:
                      - kind
                      type: object
                    type: array
                  spokeObjects:
                    description: >-
                      The objects that its actions may have the host make on their own clusters.
                      Never Secrets.
                    items:
                      description: The objects of one kind in some namespaces.
                      properties:
                        group:
                          description: The API group; empty for the core group.
                          type: string
                        kind:
                          description: The kind, as manifests spell it.
                          type: string
                        namespaces:
                          default: []
                          description: Their namespaces. `*` covers all, and is what a cluster-scoped kind needs.
                          items:
                            type: string
                          type: array
                      required:
                      - kind
                      type: object
                    type: array
                  spokeReads:
                    description: The kinds that it may read on its rollout's clusters.
                    items:
                      description: A kind of object, in any version.
                      properties:
                        group:
                          description: The API group; empty for the core group.
                          type: string
                        kind:
                          description: The kind, as manifests spell it.
                          type: string
                      required:
                      - kind
                      type: object
                    type: array
                type: object
              hookPoints:
                description: >-
                  The hook points that its component may use. None means those of the version
                  that serves, or any at first.
                items:
                  type: string
                type: array
              limits:
                default:
                  concurrentCalls: 4
                  memoryMiB: 64
                  outputKiB: 4096
                  replyKiB: 1024
                  requests: 200
                  stateBytes: 256
                  timeMillis: 5000
                description: What one call may use.
                properties:
                  concurrentCalls:
                    default: 4
                    description: Calls that run at the same time.
                    format: uint32
                    maximum: 64.0
                    minimum: 1.0
                    type: integer
                  memoryMiB:
                    default: 64
                    description: Memory in MiB.
                    format: uint32
                    maximum: 1024.0
                    minimum: 1.0
                    type: integer
                  outputKiB:
                    default: 4096
                    description: The answer and effects together, in KiB.
                    format: uint32
                    maximum: 65536.0
                    minimum: 1.0
                    type: integer
                  replyKiB:
                    default: 1024
                    description: The body of one HTTP reply, or one page of a hub read, in KiB.
                    format: uint32
                    maximum: 16384.0
                    minimum: 1.0
                    type: integer
                  requests:
                    default: 200
                    description: HTTP requests and hub reads in one call.
                    format: uint32
                    maximum: 10000.0
                    minimum: 0.0
                    type: integer
                  stateBytes:
                    default: 256
                    description: The state kept between actions for one cluster, in bytes.
                    format: uint32
                    maximum: 4096.0
                    minimum: 0.0
                    type: integer
                  timeMillis:
                    default: 5000
                    description: Wall time in milliseconds, host calls included.
                    format: uint32
                    maximum: 60000.0
                    minimum: 1.0
                    type: integer
                type: object
              managementState:
                description: >-
                  Managed follows the spec. Unmanaged keeps the component and settings that are
                  loaded. Removed unloads it.
                enum:
                - Managed
                - Unmanaged
                - Removed
                type: string
              monitor:
                description: >-
                  Whether only to record, in Events, what it would do. It then holds nothing up,
                  and only its GETs go out.
                type: boolean
              overridable:
                description: The settings that a ClusterGroupUpgrade may replace.
                items:
                  type: string
                type: array
              priority:
                description: >-
                  Plugins run in rising priority before a cluster is enforced, and in reverse
                  after. The default ones have 0.
                format: int32
                type: integer
              requiredNamespaces:
                description: >-
                  The namespaces whose ClusterGroupUpgrades use it whether they name it or not.
                  `*` stands for any characters.
                items:
                  pattern: ^[a-z0-9*-]+$
                  type: string
                type: array
              settings:
                description: The plugin's settings.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              source:
                description: Where the component comes from.
                properties:
                  builtin:
                    description: The name of a plugin that is built into Tranche.
                    nullable: true
                    type: string
                  configMap:
                    description: An entry in a ConfigMap's binaryData.
                    nullable: true
                    properties:
                      key:
                        description: The entry's key; needed only if there are several.
                        nullable: true
                        type: string
                      name:
                        description: The ConfigMap's name.
                        type: string
                      namespace:
                        description: The ConfigMap's namespace.
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                  digest:
                    description: The digest that the component's bytes must have, as `sha256:<hex>`.
                    nullable: true
                    pattern: ^sha256:[0-9a-f]{64}$
                    type: string
                  file:
                    description: The path of a component on the controller's file system.
                    nullable: true
                    type: string
                  oci:
                    description: A Wasm artifact in an OCI registry.
                    nullable: true
                    properties:
                      caBundle:
                        description: Certificates, in PEM, to trust beside the system's.
                        type: string
                      mirrors:
                        description: >-
                          Repositories, each as `registry/repository`, to try in order before the
                          reference's own.
                        items:
                          type: string
                        type: array
                      plainHttp:
                        description: Whether to speak plain HTTP to the registry and its mirrors.
                        type: boolean
                      publicKeys:
                        description: >-
                          Cosign public keys, in PEM. If any are given, one of them must have signed the
                          artifact.
                        items:
                          type: string
                        type: array
                      pullSecret:
                        description: A Secret of type kubernetes.io/dockerconfigjson.
                        nullable: true
                        properties:
                          name:
                            description: The Secret's name.
                            type: string
                          namespace:
                            description: The Secret's namespace.
                            type: string
                        required:
                        - name
                        - namespace
                        type: object
                      reference:
                        description: "`registry/repository:tag`, or `registry/repository@sha256:<hex>`."
                        type: string
                      unverified:
                        description: >-
                          Whether to run whatever a tag stands for, with no digest and no public key.
                          Those that are given still apply.
                        type: boolean
                    required:
                    - reference
                    type: object
                type: object
            required:
            - source
            type: object
          status:
            description: Whether a plugin is in service, and which component serves.
            nullable: true
            properties:
              checkedSettings:
                description: >-
                  The settings that each component in use was last checked against. It keeps them
                  while the spec does not load.
                items:
                  description: Settings that are known to fit a component.
                  properties:
                    digest:
                      description: The component's digest.
                      type: string
                    settings:
                      description: The settings.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - digest
                  type: object
                type: array
              conditions:
                description: Available, Progressing and Degraded.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this speaks of.
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      description: Why, in CamelCase, for programs.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect, in CamelCase.
                      maxLength: 316
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              digest:
                description: The digest of the serving component.
                type: string
              findings:
                description: What its inspect hook found last.
                items:
                  description: Something that an inspect hook found.
                  properties:
                    group:
                      description: The API group; empty for the core group.
                      type: string
                    kind:
                      description: The kind, as manifests spell it.
                      type: string
                    message:
                      description: What was found and what to do, for people.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace.
                      type: string
                    reason:
                      description: What was found, in CamelCase.
                      type: string
                    since:
                      description: When it was first found. The host sets this.
                      format: date-time
                      nullable: true
                      type: string
                  required:
                  - kind
                  - message
                  - name
                  - reason
                  type: object
                type: array
              findingsOmitted:
                description: How many more findings there are than are kept here.
                format: uint32
                minimum: 0.0
                type: integer
              hookPoints:
                description: The points at which the serving component is called.
                items:
                  type: string
                type: array
              resolved:
                description: "For an OCI source: the artifact that the reference stood for, as `registry/repository@sha256:<hex>`."
                type: string
              version:
                description: The version that the serving component gives for itself.
                type: string
            type: object
        required:
        - spec
        title: Plugin
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pluginrequirements.tranche.dev
spec:
  group: tranche.dev
  names:
    kind: PluginRequirement
    plural: pluginrequirements
    singular: pluginrequirement
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.plugin
      name: Plugin
      type: string
    - jsonPath: .spec.namespaces
      name: Namespaces
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Says that rollouts must use a plugin. They wait while it is missing.
        properties:
          spec:
            description: Says that rollouts must use a plugin. They wait while it is missing.
            properties:
              namespaces:
                description: >-
                  The namespaces whose ClusterGroupUpgrades use it whether they name it or not.
                  `*` stands for any characters.
                items:
                  pattern: ^[a-z0-9*-]+$
                  type: string
                type: array
              plugin:
                description: The name of the Plugin.
                type: string
            required:
            - namespaces
            - plugin
            type: object
        required:
        - spec
        title: PluginRequirement
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pluginrevocations.tranche.dev
spec:
  group: tranche.dev
  names:
    kind: PluginRevocation
    plural: pluginrevocations
    singular: pluginrevocation
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.continueRollouts
      name: Continue
      type: boolean
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Stops a component from running, under any Plugin and in any rollout.
        properties:
          spec:
            description: Stops a component from running, under any Plugin and in any rollout.
            properties:
              continueRollouts:
                description: Whether the rollouts that need it go on without it. Otherwise they wait.
                type: boolean
              digest:
                description: The digest of the component's bytes, as `sha256:<hex>`.
                pattern: ^sha256:[0-9a-f]{64}$
                type: string
              reason:
                description: Why.
                maxLength: 256
                type: string
            required:
            - digest
            type: object
        required:
        - spec
        title: PluginRevocation
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: imagebasedgroupupgrades.lcm.openshift.io
spec:
  group: lcm.openshift.io
  names:
    kind: ImageBasedGroupUpgrade
    plural: imagebasedgroupupgrades
    shortNames:
    - ibgu
    singular: imagebasedgroupupgrade
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.tranche.verdict
      name: Verdict
      type: string
    - jsonPath: .status.conditions[-1:].message
      name: Details
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Takes single-node clusters through the stages of an image-based upgrade.
        properties:
          spec:
            description: Takes single-node clusters through the stages of an image-based upgrade.
            properties:
              clusterLabelSelectors:
                description: >-
                  Clusters by label. A cluster that matches any one selector is selected. They
                  cannot be changed.
                items:
                  description: >-
                    A label selector is a label query over a set of resources. The result of
                    matchLabels and matchExpressions are ANDed. An empty label selector matches all
                    objects. A null label selector matches no objects.
                  properties:
                    matchExpressions:
                      description: >-
                        matchExpressions is a list of label selector requirements. The requirements are
                        ANDed.
                      items:
                        description: >-
                          A label selector requirement is a selector that contains values, a key, and an
                          operator that relates the key and values.
                        properties:
                          key:
                            description: key is the label key that the selector applies to.
                            type: string
                          operator:
                            description: >-
                              operator represents a key's relationship to a set of values. Valid operators
                              are In, NotIn, Exists and DoesNotExist.
                            type: string
                          values:
                            description: >-
                              values is an array of string values. If the operator is In or NotIn, the values
                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                              array must be empty. This array is replaced during a strategic merge patch.
                            items:
                              type: string
                            type: array
                        required:
                        - key
                        - operator
                        type: object
                      type: array
                    matchLabels:
                      additionalProperties:
                        type: string
                      description: >-
                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                        "key", the operator is "In", and the values array contains only "value". The
                        requirements are ANDed.
                      type: object
                  type: object
                type: array
                x-kubernetes-validations:
                - message: clusterLabelSelectors is immutable
                  rule: self == oldSelf
              clusters:
                description: |-
                  If it is given, only these clusters take part, and only if they match a selector or there is none. An edit
                  applies to the steps that have not begun.
                items:
                  type: string
                nullable: true
                type: array
              ibuSpec:
                description: The spec of the ImageBasedUpgrade on each cluster. It cannot be changed.
                properties:
                  autoRollbackOnFailure:
                    description: When a cluster rolls back by itself.
                    nullable: true
                    properties:
                      initMonitorTimeoutSeconds:
                        description: >-
                          Seconds from the reboot until an upgrade that has not completed is rolled back.
                          0 is the agent's default.
                        format: int64
                        minimum: 0.0
                        type: integer
                    type: object
                  extraManifests:
                    description: ConfigMaps on each cluster that hold manifests to apply after the upgrade.
                    items:
                      description: Names a ConfigMap.
                      properties:
                        name:
                          description: Its name.
                          type: string
                        namespace:
                          description: Its namespace.
                          type: string
                      required:
                      - name
                      - namespace
                      type: object
                    type: array
                  oadpContent:
                    description: >-
                      ConfigMaps on the hub that hold OADP backups and restores. Prep copies them to
                      each cluster.
                    items:
                      description: Names a ConfigMap.
                      properties:
                        name:
                          description: Its name.
                          type: string
                        namespace:
                          description: Its namespace.
                          type: string
                      required:
                      - name
                      - namespace
                      type: object
                    type: array
                  seedImageRef:
                    description: The image to upgrade to.
                    properties:
                      image:
                        description: Where to pull it from.
                        minLength: 1
                        nullable: true
                        pattern: ^([a-z0-9]+://)?[\S]+$
                        type: string
                      pullSecretRef:
                        description: A pull Secret in this object's namespace. Prep copies it to each cluster.
                        nullable: true
                        properties:
                          name:
                            description: Its name.
                            type: string
                        required:
                        - name
                        type: object
                      version:
                        description: Its OpenShift version.
                        type: string
                    type: object
                  stage:
                    description: "Ignored: each action sets its own."
                    enum:
                    - Idle
                    - Prep
                    - Upgrade
                    - Rollback
                    - null
                    nullable: true
                    type: string
                type: object
                x-kubernetes-validations:
                - message: ibuSpec is immutable
                  rule: self == oldSelf
              plan:
                description: The steps, in order. More may be appended.
                items:
                  description: One step of a plan, which becomes one ClusterGroupUpgrade.
                  properties:
                    actions:
                      description: |-
                        What each cluster does, in order: Prep, Upgrade, Rollback, Abort, AbortOnFailure, FinalizeUpgrade or
                        FinalizeRollback.
                      items:
                        type: string
                      maxItems: 4
                      type: array
                    plugins:
                      description: The Plugins that the step uses.
                      items:
                        description: A rollout's use of a Plugin.
                        properties:
                          name:
                            description: The Plugin's name.
                            type: string
                          settings:
                            description: >-
                              Settings that replace the Plugin's own. Only those that the Plugin lists as
                              overridable may be given.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        type: object
                      type: array
                    rolloutStrategy:
                      description: How fast to go, and for how long.
                      properties:
                        canaries:
                          description: Clusters that go first, one at a time. If one does not complete, the step ends.
                          items:
                            type: string
                          type: array
                        clusterTimeout:
                          description: >-
                            Minutes that each cluster may take, from its own start. 0 means no limit of its
                            own.
                          format: int64
                          type: integer
                        maxConcurrency:
                          description: The most clusters at once.
                          format: int64
                          type: integer
                        maxFailures:
                          description: >-
                            How many clusters may fail or time out, as a count or as a share such as `2%`.
                            Past that, no other starts.
                          nullable: true
                          x-kubernetes-int-or-string: true
                        maxFailuresPerLabel:
                          additionalProperties:
                            description: >-
                              IntOrString is a type that can hold an int32 or a string.  When used in JSON or
                              YAML marshalling and unmarshalling, it produces or consumes the inner type. 
                              This allows you to have, for example, a JSON field that can accept a name or number.
                            x-kubernetes-int-or-string: true
                          description: >-
                            The same for each value of a label, by the label's key. Past that, no other
                            cluster with that value starts.
                          type: object
                        mode:
                          description: "`Batch` (the default) or `Sliding`, as in a ClusterGroupUpgrade."
                          type: string
                        timeout:
                          default: 240
                          description: Minutes that the step may take.
                          format: int64
                          type: integer
                      required:
                      - maxConcurrency
                      type: object
                  required:
                  - actions
                  - rolloutStrategy
                  type: object
                maxItems: 6
                type: array
                x-kubernetes-validations:
                - message: plan is append only
                  rule: oldSelf.all(element, element in self)
                - message: invalid combinations of actions in the plan
                  rule: "[[['Prep']], [['Prep'], ['Upgrade']], [['Prep', 'Upgrade']], [['Prep'], ['Upgrade'], ['FinalizeUpgrade']], [['Prep'], ['Upgrade', 'FinalizeUpgrade']], [['Prep', 'Upgrade'], ['FinalizeUpgrade']], [['Prep', 'Upgrade', 'FinalizeUpgrade']], [['Rollback']], [['Rollback'], ['FinalizeRollback']], [['Rollback', 'FinalizeRollback']], [['Upgrade']], [['Upgrade'], ['FinalizeUpgrade']], [['Upgrade', 'FinalizeUpgrade']], [['FinalizeUpgrade']], [['FinalizeRollback']], [['Abort']], [['AbortOnFailure']], [['Prep'], ['Abort']], [['Prep'], ['AbortOnFailure']], [['Prep'], ['AbortOnFailure'], ['Upgrade']], [['Prep'], ['AbortOnFailure'], ['Upgrade'], ['AbortOnFailure']], [['Prep'], ['Upgrade'], ['AbortOnFailure']], [['Prep', 'Upgrade'], ['AbortOnFailure']], [['Prep'], ['AbortOnFailure'], ['Upgrade'], ['AbortOnFailure'], ['FinalizeUpgrade']], [['Prep'], ['Upgrade'], ['AbortOnFailure'], ['FinalizeUpgrade']], [['Prep', 'Upgrade'], ['AbortOnFailure'], ['FinalizeUpgrade']]].exists(x, x == self.map(y, y.actions))"
            required:
            - ibuSpec
            - plan
            type: object
          status:
            description: How far an image-based upgrade has come.
            nullable: true
            properties:
              clusters:
                description: What each cluster has done, by name.
                items:
                  description: What a cluster has done.
                  properties:
                    completedActions:
                      description: What it has completed, in order.
                      items:
                        description: An action of one cluster.
                        properties:
                          action:
                            description: The action's name.
                            type: string
                          message:
                            description: Why it failed.
                            type: string
                        required:
                        - action
                        type: object
                      type: array
                    currentAction:
                      description: What it is doing.
                      nullable: true
                      properties:
                        action:
                          description: The action's name.
                          type: string
                        message:
                          description: Why it failed.
                          type: string
                      required:
                      - action
                      type: object
                    failedActions:
                      description: What it has failed at, in order.
                      items:
                        description: An action of one cluster.
                        properties:
                          action:
                            description: The action's name.
                            type: string
                          message:
                            description: Why it failed.
                            type: string
                        required:
                        - action
                        type: object
                      type: array
                    name:
                      description: The cluster's name.
                      type: string
                  required:
                  - name
                  type: object
                type: array
              completedAt:
                description: Never written.
                format: date-time
                nullable: true
                type: string
              conditions:
                description: "`Progressing`."
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this speaks of.
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      description: Why, in CamelCase, for programs.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect, in CamelCase.
                      maxLength: 316
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this speaks of.
                format: int64
                type: integer
              startedAt:
                description: Never written.
                format: date-time
                nullable: true
                type: string
              tranche:
                description: What Tranche records beyond TALM's fields.
                properties:
                  steps:
                    description: |-
                      For each step that has begun: `InProgress`, `Succeeded`, `Failed`, or `Ended` if its ClusterGroupUpgrade was
                      deleted before Tranche saw it. A step that has ended is never run again.
                    items:
                      type: string
                    type: array
                  verdict:
                    description: "Once every step has ended: `Succeeded`, `Failed` if a step or any cluster's action did, or `NoClusters`."
                    type: string
                type: object
            type: object
        title: ImageBasedGroupUpgrade
        type: object
        x-kubernetes-validations:
        - message: Name length must be less than 230 characters
          rule: size(self.metadata.name) < 230
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: precachingconfigs.ran.openshift.io
spec:
  group: ran.openshift.io
  names:
    kind: PreCachingConfig
    plural: precachingconfigs
    singular: precachingconfig
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Changes what a ClusterGroupUpgrade pre-caches.
        properties:
          spec:
            description: Changes what a ClusterGroupUpgrade pre-caches.
            properties:
              additionalImages:
                description: Further images to pull.
                items:
                  type: string
                type: array
              excludePrecachePatterns:
                description: Patterns of images to leave out.
                items:
                  type: string
                type: array
              overrides:
                description: What to pull in place of what the policies ask for.
                properties:
                  operatorsIndexes:
                    description: "Deprecated, and ignored: the policies' CatalogSources give the indexes."
                    items:
                      type: string
                    type: array
                  operatorsPackagesAndChannels:
                    description: Operators, each as `<package>:<channel>`.
                    items:
                      type: string
                    type: array
                  platformImage:
                    description: "Deprecated, and ignored: the policies' ClusterVersion gives the release."
                    type: string
                  preCacheImage:
                    description: "Deprecated, and ignored: the controller's PRECACHE_IMG gives the job's image."
                    type: string
                type: object
              spaceRequired:
                description: >-
                  The free disk space that a cluster needs, such as `40 GiB`. The default is 35
                  GiB.
                type: string
            type: object
        title: PreCachingConfig
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutpauses.tranche.dev
spec:
  group: tranche.dev
  names:
    categories:
    - steering
    kind: RolloutPause
    plural: rolloutpauses
    singular: rolloutpause
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.rollout
      name: Rollout
      type: string
    - jsonPath: .spec.campaign
      name: Campaign
      type: string
    - jsonPath: .spec.by
      name: By
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Starts no other cluster of a rollout until it is lifted.
        properties:
          spec:
            description: What is asked, by whom and why.
            properties:
              at:
                description: When.
                format: date-time
                type: string
              by:
                description: Who asks, as the API server knows them.
                maxLength: 253
                type: string
              campaign:
                description: Or the name of the Campaign.
                type: string
              reason:
                description: Why.
                maxLength: 256
                type: string
              rollout:
                description: The name of the ClusterGroupUpgrade, in this namespace.
                type: string
            required:
            - by
            - at
            type: object
            x-kubernetes-validations:
            - message: "a request cannot be changed: make another"
              rule: self == oldSelf
            - message: name either a rollout or a campaign
              rule: has(self.rollout) != has(self.campaign)
        required:
        - spec
        title: RolloutPause
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutresumes.tranche.dev
spec:
  group: tranche.dev
  names:
    categories:
    - steering
    kind: RolloutResume
    plural: rolloutresumes
    singular: rolloutresume
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.rollout
      name: Rollout
      type: string
    - jsonPath: .spec.campaign
      name: Campaign
      type: string
    - jsonPath: .spec.by
      name: By
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Lifts a rollout's pauses, and releases its hold.
        properties:
          spec:
            description: What is asked, by whom and why.
            properties:
              at:
                description: When.
                format: date-time
                type: string
              by:
                description: Who asks, as the API server knows them.
                maxLength: 253
                type: string
              campaign:
                description: Or the name of the Campaign.
                type: string
              lifts:
                description: >-
                  The names of the requests that no longer apply. One whose `at` is later than
                  this one's still does.
                items:
                  type: string
                type: array
              reason:
                description: Why.
                maxLength: 256
                type: string
              rollout:
                description: The name of the ClusterGroupUpgrade, in this namespace.
                type: string
              since:
                description: |-
                  Names the wait that this answers, so that it counts for no later one. For a resume it is
                  `status.tranche.hold.since`, and for an approval the `lastTransitionTime` of the condition that asks for it.
                  For a campaign these are `status.hold.since` and the ring's `soundSince`, and for a retry `status.completedAt`.
                format: date-time
                nullable: true
                type: string
            required:
            - by
            - at
            type: object
            x-kubernetes-validations:
            - message: "a request cannot be changed: make another"
              rule: self == oldSelf
            - message: name either a rollout or a campaign
              rule: has(self.rollout) != has(self.campaign)
        required:
        - spec
        title: RolloutResume
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutcancels.tranche.dev
spec:
  group: tranche.dev
  names:
    categories:
    - steering
    kind: RolloutCancel
    plural: rolloutcancels
    singular: rolloutcancel
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.rollout
      name: Rollout
      type: string
    - jsonPath: .spec.campaign
      name: Campaign
      type: string
    - jsonPath: .spec.by
      name: By
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Ends one attempt of a rollout now.
        properties:
          spec:
            description: What is asked, by whom and why.
            properties:
              at:
                description: When.
                format: date-time
                type: string
              attempt:
                description: >-
                  The attempt that is meant, counted from 1. For a retry, it is the one that has
                  ended.
                format: uint32
                maximum: 1000000.0
                minimum: 1.0
                type: integer
              by:
                description: Who asks, as the API server knows them.
                maxLength: 253
                type: string
              campaign:
                description: Or the name of the Campaign.
                type: string
              reason:
                description: Why.
                maxLength: 256
                type: string
              rollout:
                description: The name of the ClusterGroupUpgrade, in this namespace.
                type: string
              uid:
                description: Its uid.
                type: string
            required:
            - uid
            - attempt
            - by
            - at
            type: object
            x-kubernetes-validations:
            - message: "a request cannot be changed: make another"
              rule: self == oldSelf
            - message: name either a rollout or a campaign
              rule: has(self.rollout) != has(self.campaign)
        required:
        - spec
        title: RolloutCancel
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutretries.tranche.dev
spec:
  group: tranche.dev
  names:
    categories:
    - steering
    kind: RolloutRetry
    plural: rolloutretries
    singular: rolloutretry
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.rollout
      name: Rollout
      type: string
    - jsonPath: .spec.campaign
      name: Campaign
      type: string
    - jsonPath: .spec.by
      name: By
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Runs a rollout again after an attempt that did not succeed.
        properties:
          spec:
            description: What is asked, by whom and why.
            properties:
              at:
                description: When.
                format: date-time
                type: string
              attempt:
                description: >-
                  The attempt that is meant, counted from 1. For a retry, it is the one that has
                  ended.
                format: uint32
                maximum: 1000000.0
                minimum: 1.0
                type: integer
              by:
                description: Who asks, as the API server knows them.
                maxLength: 253
                type: string
              campaign:
                description: Or the name of the Campaign.
                type: string
              reason:
                description: Why.
                maxLength: 256
                type: string
              relapsed:
                description: >-
                  Whether to take the clusters that completed and no longer meet the policies,
                  too.
                type: boolean
              rollout:
                description: The name of the ClusterGroupUpgrade, in this namespace.
                type: string
              since:
                description: |-
                  Names the wait that this answers, so that it counts for no later one. For a resume it is
                  `status.tranche.hold.since`, and for an approval the `lastTransitionTime` of the condition that asks for it.
                  For a campaign these are `status.hold.since` and the ring's `soundSince`, and for a retry `status.completedAt`.
                format: date-time
                nullable: true
                type: string
              uid:
                description: Its uid.
                type: string
            required:
            - uid
            - attempt
            - by
            - at
            type: object
            x-kubernetes-validations:
            - message: "a request cannot be changed: make another"
              rule: self == oldSelf
            - message: name either a rollout or a campaign
              rule: has(self.rollout) != has(self.campaign)
        required:
        - spec
        title: RolloutRetry
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutskips.tranche.dev
spec:
  group: tranche.dev
  names:
    categories:
    - steering
    kind: RolloutSkip
    plural: rolloutskips
    singular: rolloutskip
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.rollout
      name: Rollout
      type: string
    - jsonPath: .spec.campaign
      name: Campaign
      type: string
    - jsonPath: .spec.by
      name: By
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Leaves clusters out of one attempt of a rollout.
        properties:
          spec:
            description: What is asked, by whom and why.
            properties:
              at:
                description: When.
                format: date-time
                type: string
              attempt:
                description: >-
                  The attempt that is meant, counted from 1. For a retry, it is the one that has
                  ended.
                format: uint32
                maximum: 1000000.0
                minimum: 1.0
                type: integer
              by:
                description: Who asks, as the API server knows them.
                maxLength: 253
                type: string
              campaign:
                description: Or the name of the Campaign.
                type: string
              clusters:
                description: The clusters to leave out.
                items:
                  type: string
                type: array
              reason:
                description: Why.
                maxLength: 256
                type: string
              rollout:
                description: The name of the ClusterGroupUpgrade, in this namespace.
                type: string
              uid:
                description: Its uid.
                type: string
            required:
            - uid
            - attempt
            - clusters
            - by
            - at
            type: object
            x-kubernetes-validations:
            - message: "a request cannot be changed: make another"
              rule: self == oldSelf
            - message: name either a rollout or a campaign
              rule: has(self.rollout) != has(self.campaign)
        required:
        - spec
        title: RolloutSkip
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutapprovals.tranche.dev
spec:
  group: tranche.dev
  names:
    categories:
    - steering
    kind: RolloutApproval
    plural: rolloutapprovals
    singular: rolloutapproval
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.rollout
      name: Rollout
      type: string
    - jsonPath: .spec.campaign
      name: Campaign
      type: string
    - jsonPath: .spec.by
      name: By
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Lets a rollout pass a stage.
        properties:
          spec:
            description: What is asked, by whom and why.
            properties:
              at:
                description: When.
                format: date-time
                type: string
              by:
                description: Who asks, as the API server knows them.
                maxLength: 253
                type: string
              campaign:
                description: Or the name of the Campaign.
                type: string
              reason:
                description: Why.
                maxLength: 256
                type: string
              rollout:
                description: The name of the ClusterGroupUpgrade, in this namespace.
                type: string
              since:
                description: |-
                  Names the wait that this answers, so that it counts for no later one. For a resume it is
                  `status.tranche.hold.since`, and for an approval the `lastTransitionTime` of the condition that asks for it.
                  For a campaign these are `status.hold.since` and the ring's `soundSince`, and for a retry `status.completedAt`.
                format: date-time
                nullable: true
                type: string
              stage:
                description: The stage.
                type: string
              uid:
                description: Its uid.
                type: string
            required:
            - uid
            - stage
            - since
            - by
            - at
            type: object
            x-kubernetes-validations:
            - message: "a request cannot be changed: make another"
              rule: self == oldSelf
            - message: name either a rollout or a campaign
              rule: has(self.rollout) != has(self.campaign)
        required:
        - spec
        title: RolloutApproval
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: freezes.tranche.dev
spec:
  group: tranche.dev
  names:
    categories:
    - steering
    kind: Freeze
    plural: freezes
    singular: freeze
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.by
      name: By
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Starts no cluster in any rollout until it is lifted.
        properties:
          spec:
            description: What is asked, by whom and why.
            properties:
              at:
                description: When.
                format: date-time
                type: string
              by:
                description: Who asks, as the API server knows them.
                maxLength: 253
                type: string
              reason:
                description: Why.
                maxLength: 256
                type: string
              selector:
                description: The clusters that are frozen, by their labels; all of them if it is absent.
                nullable: true
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
              until:
                description: When it expires.
                format: date-time
                nullable: true
                type: string
            required:
            - by
            - at
            type: object
            x-kubernetes-validations:
            - message: "a request cannot be changed: make another"
              rule: self == oldSelf
        required:
        - spec
        title: Freeze
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: unfreezes.tranche.dev
spec:
  group: tranche.dev
  names:
    categories:
    - steering
    kind: Unfreeze
    plural: unfreezes
    singular: unfreeze
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.by
      name: By
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Lifts freezes.
        properties:
          spec:
            description: What is asked, by whom and why.
            properties:
              at:
                description: When.
                format: date-time
                type: string
              by:
                description: Who asks, as the API server knows them.
                maxLength: 253
                type: string
              lifts:
                description: >-
                  The names of the requests that no longer apply. One whose `at` is later than
                  this one's still does.
                items:
                  type: string
                type: array
              reason:
                description: Why.
                maxLength: 256
                type: string
            required:
            - lifts
            - by
            - at
            type: object
            x-kubernetes-validations:
            - message: "a request cannot be changed: make another"
              rule: self == oldSelf
        required:
        - spec
        title: Unfreeze
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: plugincalls.tranche.dev
spec:
  group: tranche.dev
  names:
    kind: PluginCall
    plural: plugincalls
    singular: plugincall
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.plugin
      name: Plugin
      type: string
    - jsonPath: .spec.rollout
      name: Rollout
      type: string
    - jsonPath: .spec.point
      name: Point
      type: string
    - jsonPath: .spec.clusters[0]
      name: Cluster
      type: string
    - jsonPath: .spec.verdict
      name: Verdict
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.message
      name: Message
      type: string
    - jsonPath: .spec.digest
      name: Digest
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A plugin's call that failed or refused, which `tranche plugin replay` repeats.
        properties:
          spec:
            description: "A plugin's call that failed or refused. Only `data` is replayed: the other fields are there to find it by."
            properties:
              clusters:
                description: The first of the clusters that got this verdict.
                items:
                  type: string
                type: array
              cut:
                description: "The parts that were left out of `data` to make it fit: `status`, `clusters`, `views`, `replies` or `all`."
                items:
                  type: string
                type: array
              data:
                description: >-
                  The call's input, the replies that it got and its answer, as JSON in gzip in
                  base64.
                type: string
              digest:
                description: The digest of the component that was called.
                type: string
              format:
                description: The version of the format of `data`.
                format: uint32
                minimum: 0.0
                type: integer
              message:
                description: The error, or the plugin's reason.
                type: string
              plugin:
                description: The name of the Plugin.
                type: string
              point:
                description: The point at which it was called.
                type: string
              rollout:
                description: The ClusterGroupUpgrade, as `namespace/name`. An inspection has none.
                type: string
              time:
                description: When it was called.
                format: date-time
                nullable: true
                type: string
              verdict:
                description: "Why it is kept: `error`, `denied`, `refuse` or `failed`."
                type: string
            required:
            - format
            type: object
        required:
        - spec
        title: PluginCall
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: campaigns.tranche.dev
spec:
  group: tranche.dev
  names:
    kind: Campaign
    plural: campaigns
    singular: campaign
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.counts.succeeded
      name: Succeeded
      type: integer
    - jsonPath: .status.counts.total
      name: Total
      type: integer
    - jsonPath: .status.conditions[-1:].reason
      name: State
      type: string
    - jsonPath: .status.conditions[-1:].message
      name: Details
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "Takes a fleet to a version: ring after ring, each through the hops that its clusters need."
        properties:
          spec:
            description: "Takes a fleet to a version: ring after ring, each through the hops that its clusters need."
            properties:
              cancel:
                description: Ends the campaign now, and cancels its rollouts.
                type: boolean
              clusterSelector:
                description: The clusters, by label. The empty selector takes every one.
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
              enable:
                default: true
                description: Whether clusters may start. Switching it off pauses the campaign.
                type: boolean
              grant:
                description: What a top hub allows this hub to do. The top hub writes it.
                nullable: true
                properties:
                  hasReported:
                    description: >-
                      Whether the hub has reported before, so that a campaign there with no status
                      has lost it.
                    type: boolean
                  paused:
                    description: Why no cluster may start at all.
                    type: string
                  revision:
                    description: Rises when someone accepts an edit of a hop that has begun.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  rings:
                    description: What each ring may do.
                    items:
                      description: A hub's part of a ring.
                      properties:
                        count:
                          description: How many clusters it chooses, if the ring goes by count or share.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        maxConcurrency:
                          description: The most clusters at once. With 0, none starts.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        maxFailures:
                          description: >-
                            How many of its clusters may have failed. If it is absent a ring is failing,
                            and only those that have failed start.
                          format: uint32
                          minimum: 0.0
                          nullable: true
                          type: integer
                        name:
                          description: The ring's name.
                          type: string
                        open:
                          description: Whether the rings before it have passed.
                          type: boolean
                      required:
                      - name
                      type: object
                    type: array
                  serial:
                    description: Rises with every change. The hub reports the one that its rollouts follow.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  skipped:
                    description: The clusters that an operator has skipped. The top hub's status leaves them out.
                    items:
                      type: string
                    type: array
                  until:
                    description: No cluster starts after this time.
                    format: date-time
                    type: string
                required:
                - serial
                - until
                type: object
              hops:
                description: The way to the version, in rising order. The last hop names the campaign's goal.
                items:
                  description: One step on the way, by policies, by ManifestWorks or by an image-based upgrade.
                  properties:
                    imageBased:
                      description: The image-based upgrade to run.
                      nullable: true
                      properties:
                        ibuSpec:
                          description: The spec of the ImageBasedUpgrade on each cluster.
                          properties:
                            autoRollbackOnFailure:
                              description: When a cluster rolls back by itself.
                              nullable: true
                              properties:
                                initMonitorTimeoutSeconds:
                                  description: >-
                                    Seconds from the reboot until an upgrade that has not completed is rolled back.
                                    0 is the agent's default.
                                  format: int64
                                  minimum: 0.0
                                  type: integer
                              type: object
                            extraManifests:
                              description: ConfigMaps on each cluster that hold manifests to apply after the upgrade.
                              items:
                                description: Names a ConfigMap.
                                properties:
                                  name:
                                    description: Its name.
                                    type: string
                                  namespace:
                                    description: Its namespace.
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                              type: array
                            oadpContent:
                              description: >-
                                ConfigMaps on the hub that hold OADP backups and restores. Prep copies them to
                                each cluster.
                              items:
                                description: Names a ConfigMap.
                                properties:
                                  name:
                                    description: Its name.
                                    type: string
                                  namespace:
                                    description: Its namespace.
                                    type: string
                                required:
                                - name
                                - namespace
                                type: object
                              type: array
                            seedImageRef:
                              description: The image to upgrade to.
                              properties:
                                image:
                                  description: Where to pull it from.
                                  minLength: 1
                                  nullable: true
                                  pattern: ^([a-z0-9]+://)?[\S]+$
                                  type: string
                                pullSecretRef:
                                  description: A pull Secret in this object's namespace. Prep copies it to each cluster.
                                  nullable: true
                                  properties:
                                    name:
                                      description: Its name.
                                      type: string
                                  required:
                                  - name
                                  type: object
                                version:
                                  description: Its OpenShift version.
                                  type: string
                              type: object
                            stage:
                              description: "Ignored: each action sets its own."
                              enum:
                              - Idle
                              - Prep
                              - Upgrade
                              - Rollback
                              - null
                              nullable: true
                              type: string
                          type: object
                        plan:
                          description: >-
                            The actions of each step. By default these are Prep, AbortOnFailure, Upgrade,
                            AbortOnFailure and FinalizeUpgrade.
                          items:
                            items:
                              type: string
                            type: array
                          type: array
                      required:
                      - ibuSpec
                      type: object
                    managedPolicies:
                      description: The names of the root policies to enforce, in order.
                      items:
                        type: string
                      type: array
                    manifestWorkTemplates:
                      description: The names of the ManifestWorkReplicaSets to roll out, in order.
                      items:
                        type: string
                      type: array
                    version:
                      description: The OpenShift version that it leads to, such as `4.17.20`.
                      type: string
                  required:
                  - version
                  type: object
                maxItems: 8
                minItems: 1
                type: array
              hubs:
                description: Runs the campaign on other hubs, which are this one's managed clusters.
                nullable: true
                properties:
                  grantDuration:
                    description: >-
                      For how long a hub may go on starting clusters after the last word from this
                      one; `4h` by default.
                    nullable: true
                    type: string
                  selector:
                    description: >-
                      The ManagedClusters that are hubs, by label. Each runs Tranche, and has this
                      namespace and the hops' policies.
                    properties:
                      matchExpressions:
                        description: >-
                          matchExpressions is a list of label selector requirements. The requirements are
                          ANDed.
                        items:
                          description: >-
                            A label selector requirement is a selector that contains values, a key, and an
                            operator that relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector applies to.
                              type: string
                            operator:
                              description: >-
                                operator represents a key's relationship to a set of values. Valid operators
                                are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: >-
                                values is an array of string values. If the operator is In or NotIn, the values
                                array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                array must be empty. This array is replaced during a strategic merge patch.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: >-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the
                          matchLabels map is equivalent to an element of matchExpressions, whose key field is
                          "key", the operator is "In", and the values array contains only "value". The
                          requirements are ANDed.
                        type: object
                    type: object
                required:
                - selector
                type: object
              keepRollouts:
                description: >-
                  How many finished rollouts stay on the hub; 5 by default. The status keeps the
                  results of all.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              plugins:
                description: The Plugins that every ring uses.
                items:
                  description: A rollout's use of a Plugin.
                  properties:
                    name:
                      description: The Plugin's name.
                      type: string
                    settings:
                      description: >-
                        Settings that replace the Plugin's own. Only those that the Plugin lists as
                        overridable may be given.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                type: array
              preCaching:
                description: Pulls each hop's images onto a ring's clusters before they take it.
                nullable: true
                properties:
                  blackouts:
                    description: >-
                      Local dates on which none begins, such as `2026-12-24` or
                      `2026-12-24..2027-01-02`.
                    items:
                      type: string
                    maxItems: 400
                    type: array
                  configRef:
                    description: The PreCachingConfig to use.
                    properties:
                      name:
                        description: The object's name.
                        type: string
                      namespace:
                        description: The object's namespace; by default the ClusterGroupUpgrade's own.
                        type: string
                    type: object
                  defaultZone:
                    description: The zone of a cluster with neither, such as `Europe/Berlin`.
                    nullable: true
                    type: string
                  maxConcurrency:
                    description: The most clusters at once. 0 means all of them.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  timeout:
                    description: Minutes that a cluster's pull may take. 0 means the rollout's `timeout`.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  windows:
                    description: When a cluster may begin, on its own clock. Without any, it may at any time.
                    items:
                      description: >-
                        A span of the day. One that runs over midnight belongs to the day on which it
                        starts.
                      properties:
                        days:
                          description: The days of the week, such as `Mon`; every day by default.
                          items:
                            type: string
                          nullable: true
                          type: array
                        end:
                          description: When it closes, up to `24:00`.
                          type: string
                        start:
                          description: When it opens, such as `22:00`.
                          type: string
                      required:
                      - end
                      - start
                      type: object
                    maxItems: 64
                    type: array
                  zoneKey:
                    description: >-
                      The ManagedCluster's annotation, or else its label, that has its zone;
                      `tranche.dev/time-zone` by default.
                    nullable: true
                    type: string
                type: object
              promotion:
                description: >-
                  What a ring must show before the next one starts, where it does not give its
                  own.
                properties:
                  approval:
                    description: Whether someone must then approve.
                    nullable: true
                    type: boolean
                  soak:
                    description: For how long that many must stay available and compliant; `12h` by default.
                    nullable: true
                    type: string
                  threshold:
                    description: The share of its clusters that must have succeeded; `95%` by default.
                    nullable: true
                    type: string
                type: object
              regressionGuard:
                default: true
                description: Whether every ring uses `regression-guard`, which needs no Plugin.
                type: boolean
              retry:
                description: >-
                  Raise this to give the stragglers their tries again. A campaign that has ended
                  without success then goes on.
                format: uint32
                minimum: 0.0
                type: integer
              rings:
                description: >-
                  The groups of clusters, in the order that they go. The last takes whatever is
                  left.
                items:
                  description: A group of clusters that goes before the next.
                  properties:
                    count:
                      description: So many clusters, chosen to cover the fleet's label values.
                      format: uint32
                      minimum: 0.0
                      nullable: true
                      type: integer
                    name:
                      description: Its name, which is also that of its approval's stage.
                      type: string
                    plugins:
                      description: Further Plugins. One that the campaign names too gets these settings instead.
                      items:
                        description: A rollout's use of a Plugin.
                        properties:
                          name:
                            description: The Plugin's name.
                            type: string
                          settings:
                            description: >-
                              Settings that replace the Plugin's own. Only those that the Plugin lists as
                              overridable may be given.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        type: object
                      type: array
                    promotion:
                      description: >-
                        What it must show before the next ring starts. Each field replaces the
                        campaign's.
                      properties:
                        approval:
                          description: Whether someone must then approve.
                          nullable: true
                          type: boolean
                        soak:
                          description: For how long that many must stay available and compliant; `12h` by default.
                          nullable: true
                          type: string
                        threshold:
                          description: The share of its clusters that must have succeeded; `95%` by default.
                          nullable: true
                          type: string
                      type: object
                    selector:
                      description: >-
                        Its clusters, by label. With `count` or `share`, those among which they are
                        chosen.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                    share:
                      description: The same as a share of the campaign's clusters, such as `5%`, rounded up.
                      nullable: true
                      type: string
                    strategy:
                      description: How fast it goes. Each field replaces the campaign's.
                      properties:
                        clusterTimeout:
                          description: Minutes that a cluster may take for one hop; 240 by default.
                          format: uint32
                          minimum: 0.0
                          nullable: true
                          type: integer
                        maxConcurrency:
                          description: The most clusters at once, over all hubs. The ring or the campaign must give it.
                          format: uint32
                          minimum: 0.0
                          nullable: true
                          type: integer
                        maxFailures:
                          description: >-
                            How many clusters may have failed, as a count or a share such as `2%`. It is
                            never more than promotion allows.
                          nullable: true
                          x-kubernetes-int-or-string: true
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 20
                minItems: 1
                type: array
              stragglers:
                description: How the clusters that did not complete a hop are tried again.
                properties:
                  after:
                    description: >-
                      How long after the end of its rollout a cluster is tried again; `12h` by
                      default.
                    nullable: true
                    type: string
                  retries:
                    description: How many more tries a cluster gets at each hop; 2 by default.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                type: object
              strategy:
                description: The strategy of each ring, where that does not give its own.
                properties:
                  clusterTimeout:
                    description: Minutes that a cluster may take for one hop; 240 by default.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  maxConcurrency:
                    description: The most clusters at once, over all hubs. The ring or the campaign must give it.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  maxFailures:
                    description: >-
                      How many clusters may have failed, as a count or a share such as `2%`. It is
                      never more than promotion allows.
                    nullable: true
                    x-kubernetes-int-or-string: true
                type: object
            required:
            - clusterSelector
            - hops
            - rings
            type: object
          status:
            description: How far a campaign has come.
            nullable: true
            properties:
              completedAt:
                description: When it ended.
                format: date-time
                nullable: true
                type: string
              conditions:
                description: "`Validated`, `Progressing` and, once it has ended, `Succeeded`."
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this speaks of.
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      description: Why, in CamelCase, for programs.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect, in CamelCase.
                      maxLength: 316
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              counts:
                default:
                  ahead: 0
                  candidates: 0
                  due: 0
                  failed: 0
                  heldRollouts: 0
                  inFlight: 0
                  relapsed: 0
                  retrying: 0
                  skipped: 0
                  stragglers: 0
                  succeeded: 0
                  total: 0
                  unapprovedRollouts: 0
                  unfit: 0
                  unsound: 0
                  waiting: 0
                description: The sums over its rings.
                properties:
                  ahead:
                    default: 0
                    description: They are past the last hop's version, or have it with nothing to check.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  candidates:
                    default: 0
                    description: The clusters among which a ring by count or share is chosen.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  due:
                    default: 0
                    description: Those that have a slot, or could use one now.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  failed:
                    default: 0
                    description: "Those that count against the failure budget: the stragglers, and those whose last try began and failed."
                    format: uint32
                    minimum: 0.0
                    type: integer
                  heldRollouts:
                    default: 0
                    description: The rollouts that hold.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  inFlight:
                    default: 0
                    description: A rollout is at work on them.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  relapsed:
                    default: 0
                    description: Of `unsound`, those that are no longer compliant.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  retrying:
                    default: 0
                    description: They did not complete a hop, and will be tried again.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  skipped:
                    default: 0
                    description: An operator has skipped them.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  stragglers:
                    default: 0
                    description: They have had all their tries.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  succeeded:
                    default: 0
                    description: They have completed the last hop, and report its version.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  total:
                    default: 0
                    description: "The clusters that count towards promotion: those from `succeeded` to `stragglers`."
                    format: uint32
                    minimum: 0.0
                    type: integer
                  unapprovedRollouts:
                    default: 0
                    description: The rollouts that wait for an approval.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  unfit:
                    default: 0
                    description: No hop fits their version, or they report none.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  unsound:
                    default: 0
                    description: Of `succeeded`, those that are unavailable or no longer compliant.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  waiting:
                    default: 0
                    description: >-
                      They wait for their turn, or have completed a hop and have yet to report its
                      version.
                    format: uint32
                    minimum: 0.0
                    type: integer
                type: object
              hold:
                description: Why it starts no other cluster, though nobody has paused it.
                nullable: true
                properties:
                  reason:
                    description: Its cause, as the reason of `Progressing`.
                    type: string
                  since:
                    description: When it began. A RolloutResume names it by this.
                    format: date-time
                    type: string
                required:
                - reason
                - since
                type: object
              hubs:
                description: Each hub, if it spans hubs.
                items:
                  description: What a top hub knows of a hub, and has allowed it.
                  properties:
                    digest:
                      description: A digest of all else that is sent with the grant.
                      type: string
                    grant:
                      description: Its latest grant. That is stored here before it is sent.
                      properties:
                        hasReported:
                          description: >-
                            Whether the hub has reported before, so that a campaign there with no status
                            has lost it.
                          type: boolean
                        paused:
                          description: Why no cluster may start at all.
                          type: string
                        revision:
                          description: Rises when someone accepts an edit of a hop that has begun.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        rings:
                          description: What each ring may do.
                          items:
                            description: A hub's part of a ring.
                            properties:
                              count:
                                description: How many clusters it chooses, if the ring goes by count or share.
                                format: uint32
                                minimum: 0.0
                                type: integer
                              maxConcurrency:
                                description: The most clusters at once. With 0, none starts.
                                format: uint32
                                minimum: 0.0
                                type: integer
                              maxFailures:
                                description: >-
                                  How many of its clusters may have failed. If it is absent a ring is failing,
                                  and only those that have failed start.
                                format: uint32
                                minimum: 0.0
                                nullable: true
                                type: integer
                              name:
                                description: The ring's name.
                                type: string
                              open:
                                description: Whether the rings before it have passed.
                                type: boolean
                            required:
                            - name
                            type: object
                          type: array
                        serial:
                          description: Rises with every change. The hub reports the one that its rollouts follow.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        skipped:
                          description: The clusters that an operator has skipped. The top hub's status leaves them out.
                          items:
                            type: string
                          type: array
                        until:
                          description: No cluster starts after this time.
                          format: date-time
                          type: string
                      required:
                      - serial
                      - until
                      type: object
                    isHeld:
                      description: Whether its campaign holds for that reason.
                      type: boolean
                    message:
                      description: The message of that condition, or why the hub does not report.
                      type: string
                    name:
                      description: The name of its ManagedCluster.
                      type: string
                    reason:
                      description: The reason of its campaign's last condition.
                      type: string
                    reportedAt:
                      description: Its counts are no older than this.
                      format: date-time
                      nullable: true
                      type: string
                    rings:
                      description: The counts of each ring, as it last reported them.
                      items:
                        description: A hub's part of a ring, as the top hub knows it.
                        properties:
                          counts:
                            default:
                              ahead: 0
                              candidates: 0
                              due: 0
                              failed: 0
                              heldRollouts: 0
                              inFlight: 0
                              relapsed: 0
                              retrying: 0
                              skipped: 0
                              stragglers: 0
                              succeeded: 0
                              total: 0
                              unapprovedRollouts: 0
                              unfit: 0
                              unsound: 0
                              waiting: 0
                            description: Its clusters on that hub.
                            properties:
                              ahead:
                                default: 0
                                description: They are past the last hop's version, or have it with nothing to check.
                                format: uint32
                                minimum: 0.0
                                type: integer
                              candidates:
                                default: 0
                                description: The clusters among which a ring by count or share is chosen.
                                format: uint32
                                minimum: 0.0
                                type: integer
                              due:
                                default: 0
                                description: Those that have a slot, or could use one now.
                                format: uint32
                                minimum: 0.0
                                type: integer
                              failed:
                                default: 0
                                description: "Those that count against the failure budget: the stragglers, and those whose last try began and failed."
                                format: uint32
                                minimum: 0.0
                                type: integer
                              heldRollouts:
                                default: 0
                                description: The rollouts that hold.
                                format: uint32
                                minimum: 0.0
                                type: integer
                              inFlight:
                                default: 0
                                description: A rollout is at work on them.
                                format: uint32
                                minimum: 0.0
                                type: integer
                              relapsed:
                                default: 0
                                description: Of `unsound`, those that are no longer compliant.
                                format: uint32
                                minimum: 0.0
                                type: integer
                              retrying:
                                default: 0
                                description: They did not complete a hop, and will be tried again.
                                format: uint32
                                minimum: 0.0
                                type: integer
                              skipped:
                                default: 0
                                description: An operator has skipped them.
                                format: uint32
                                minimum: 0.0
                                type: integer
                              stragglers:
                                default: 0
                                description: They have had all their tries.
                                format: uint32
                                minimum: 0.0
                                type: integer
                              succeeded:
                                default: 0
                                description: They have completed the last hop, and report its version.
                                format: uint32
                                minimum: 0.0
                                type: integer
                              total:
                                default: 0
                                description: "The clusters that count towards promotion: those from `succeeded` to `stragglers`."
                                format: uint32
                                minimum: 0.0
                                type: integer
                              unapprovedRollouts:
                                default: 0
                                description: The rollouts that wait for an approval.
                                format: uint32
                                minimum: 0.0
                                type: integer
                              unfit:
                                default: 0
                                description: No hop fits their version, or they report none.
                                format: uint32
                                minimum: 0.0
                                type: integer
                              unsound:
                                default: 0
                                description: Of `succeeded`, those that are unavailable or no longer compliant.
                                format: uint32
                                minimum: 0.0
                                type: integer
                              waiting:
                                default: 0
                                description: >-
                                  They wait for their turn, or have completed a hop and have yet to report its
                                  version.
                                format: uint32
                                minimum: 0.0
                                type: integer
                            type: object
                          name:
                            description: The ring's name.
                            type: string
                          reserved:
                            description: >-
                              The most that the hub may have in flight, under any grant that it may still
                              follow.
                            format: uint32
                            minimum: 0.0
                            type: integer
                        required:
                        - name
                        type: object
                      type: array
                    state:
                      default: NotReady
                      description: |-
                        `Reporting`; `Silent`; `NotReady` if it has never reported, or cannot run the campaign; or `Leaving` if it is no
                        longer selected, and may still follow its grant.
                      enum:
                      - NotReady
                      - Reporting
                      - Silent
                      - Leaving
                      type: string
                    unconfirmedSince:
                      description: When the oldest grant that it has not confirmed was issued.
                      format: date-time
                      nullable: true
                      type: string
                  required:
                  - grant
                  - name
                  type: object
                type: array
              observed:
                description: What it has taken in of its spec, its hops and operators' requests.
                properties:
                  grant:
                    description: The serial number of the grant.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  hasLostStatus:
                    description: >-
                      Whether it was found without the status that it must have had, and nobody has
                      resumed it since.
                    type: boolean
                  hops:
                    description: The digest of each hop, as the rings have been judged on.
                    items:
                      type: string
                    type: array
                  isCatchingUp:
                    description: >-
                      Whether a hold has ended, and the rollouts have yet to be patched for what
                      changed during it.
                    type: boolean
                  requests:
                    description: The names of the RolloutSkips and RolloutRetries.
                    items:
                      type: string
                    type: array
                  retries:
                    description: How many times the stragglers have been given their tries again.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  retry:
                    description: The value of `spec.retry`.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  revision:
                    description: How many edits of hops that had begun someone has accepted.
                    format: uint32
                    minimum: 0.0
                    type: integer
                type: object
              observedGeneration:
                description: The generation of the spec that the campaign and its rollouts follow.
                format: int64
                type: integer
              restarts:
                description: How many times it has gone on after an ending.
                format: uint32
                minimum: 0.0
                type: integer
              rings:
                description: Each ring, in the order of the spec.
                items:
                  description: How far a ring has come.
                  properties:
                    acceptedEmpty:
                      description: Whether an operator has let it pass with no clusters.
                      type: boolean
                    acceptedFailures:
                      description: >-
                        How many failed or unsound clusters an operator has accepted with a resume.
                        They count for nothing.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    approvedBy:
                      description: Who approved that.
                      type: string
                    chosen:
                      description: The clusters that were chosen for its count or share.
                      items:
                        type: string
                      type: array
                    counts:
                      default:
                        ahead: 0
                        candidates: 0
                        due: 0
                        failed: 0
                        heldRollouts: 0
                        inFlight: 0
                        relapsed: 0
                        retrying: 0
                        skipped: 0
                        stragglers: 0
                        succeeded: 0
                        total: 0
                        unapprovedRollouts: 0
                        unfit: 0
                        unsound: 0
                        waiting: 0
                      description: Its clusters, over all hubs.
                      properties:
                        ahead:
                          default: 0
                          description: They are past the last hop's version, or have it with nothing to check.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        candidates:
                          default: 0
                          description: The clusters among which a ring by count or share is chosen.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        due:
                          default: 0
                          description: Those that have a slot, or could use one now.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        failed:
                          default: 0
                          description: "Those that count against the failure budget: the stragglers, and those whose last try began and failed."
                          format: uint32
                          minimum: 0.0
                          type: integer
                        heldRollouts:
                          default: 0
                          description: The rollouts that hold.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        inFlight:
                          default: 0
                          description: A rollout is at work on them.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        relapsed:
                          default: 0
                          description: Of `unsound`, those that are no longer compliant.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        retrying:
                          default: 0
                          description: They did not complete a hop, and will be tried again.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        skipped:
                          default: 0
                          description: An operator has skipped them.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        stragglers:
                          default: 0
                          description: They have had all their tries.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        succeeded:
                          default: 0
                          description: They have completed the last hop, and report its version.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        total:
                          default: 0
                          description: "The clusters that count towards promotion: those from `succeeded` to `stragglers`."
                          format: uint32
                          minimum: 0.0
                          type: integer
                        unapprovedRollouts:
                          default: 0
                          description: The rollouts that wait for an approval.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        unfit:
                          default: 0
                          description: No hop fits their version, or they report none.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        unsound:
                          default: 0
                          description: Of `succeeded`, those that are unavailable or no longer compliant.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        waiting:
                          default: 0
                          description: >-
                            They wait for their turn, or have completed a hop and have yet to report its
                            version.
                          format: uint32
                          minimum: 0.0
                          type: integer
                      type: object
                    name:
                      description: Its name.
                      type: string
                    passedAt:
                      description: When it let the next ring start.
                      format: date-time
                      nullable: true
                      type: string
                    phase:
                      default: Pending
                      description: "`Pending`, `Progressing`, `Failing`, `Soaking`, `WaitingForApproval` or `Passed`."
                      enum:
                      - Pending
                      - Progressing
                      - Failing
                      - Soaking
                      - WaitingForApproval
                      - Passed
                      type: string
                    soundSince:
                      description: Since when enough of its clusters have been sound.
                      format: date-time
                      nullable: true
                      type: string
                    startedAt:
                      description: When it was first opened.
                      format: date-time
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
              rollouts:
                description: >-
                  Every rollout that it has made, oldest first, with the results of those that
                  have ended.
                items:
                  description: >-
                    A ClusterGroupUpgrade or an ImageBasedGroupUpgrade that a campaign has made.
                    The record outlasts it.
                  properties:
                    attempt:
                      description: The attempt of the campaign that made it.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    clusters:
                      description: >-
                        Its clusters, while it runs, unless its hop is of policies. If it vanishes, any
                        of them may have been upgraded.
                      items:
                        type: string
                      type: array
                    createdAt:
                      description: When the campaign first saw it.
                      format: date-time
                      type: string
                    digest:
                      description: >-
                        A digest of that hop and of what it rolls out. The results count only while the
                        hop has it.
                      type: string
                    endedAt:
                      description: When the campaign saw it end.
                      format: date-time
                      nullable: true
                      type: string
                    imageBased:
                      description: Whether it is an ImageBasedGroupUpgrade.
                      type: boolean
                    isRetry:
                      description: Whether its clusters had all failed this hop before.
                      type: boolean
                    maxConcurrency:
                      description: The most clusters that it may upgrade at once, while it runs.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    name:
                      description: Its name.
                      type: string
                    reason:
                      description: The reason that it ended with, or `Deleted`.
                      type: string
                    results:
                      description: How its clusters ended. Those that had no turn are left out.
                      items:
                        description: Clusters that ended a hop in the same way.
                        properties:
                          cause:
                            description: Why, with names and times masked.
                            type: string
                          clusters:
                            description: The clusters.
                            items:
                              type: string
                            type: array
                          result:
                            description: "`Completed`; `Failed`; `NotStarted` if a gate, pre-caching or Prep kept them from the upgrade; `NotBound`; or `Skipped`."
                            enum:
                            - Completed
                            - Failed
                            - NotStarted
                            - NotBound
                            - Skipped
                            type: string
                        required:
                        - clusters
                        - result
                        type: object
                      type: array
                    ring:
                      description: Its ring.
                      type: string
                    stopped:
                      description: Why the campaign holds over it, until someone resumes it.
                      type: string
                    triesReset:
                      description: >-
                        Whether its failures use up no try, since someone has asked for a retry after
                        it ended.
                      type: boolean
                    version:
                      description: The version of its hop.
                      type: string
                  required:
                  - attempt
                  - createdAt
                  - digest
                  - name
                  - ring
                  - version
                  type: object
                type: array
              startedAt:
                description: When its first ring was opened.
                format: date-time
                nullable: true
                type: string
              steering:
                description: The latest requests of operators, oldest first.
                items:
                  description: An operator's request.
                  properties:
                    at:
                      description: When.
                      format: date-time
                      type: string
                    by:
                      description: Who asked.
                      type: string
                    name:
                      description: The name of its object.
                      type: string
                    reason:
                      description: Why.
                      type: string
                    subject:
                      description: >-
                        The first clusters of a skip, the stage of an approval, or the selector of a
                        freeze.
                      type: string
                    until:
                      description: When a freeze expires.
                      format: date-time
                      nullable: true
                      type: string
                    verb:
                      description: "`pause`, `resume`, `cancel`, `retry`, `skip`, `approve`, `freeze` or `unfreeze`."
                      type: string
                  required:
                  - at
                  - by
                  - name
                  - verb
                  type: object
                type: array
              stragglers:
                description: The clusters that it has given up on or cannot take, grouped by cause.
                items:
                  description: Clusters that a campaign leaves behind, for one cause.
                  properties:
                    cause:
                      description: The cause, with names and times masked.
                      type: string
                    clusters:
                      description: The first 100 of them.
                      items:
                        type: string
                      type: array
                    count:
                      description: How many they are.
                      format: uint32
                      minimum: 0.0
                      type: integer
                  required:
                  - cause
                  - clusters
                  - count
                  type: object
                type: array
            type: object
        required:
        - spec
        title: Campaign
        type: object
    served: true
    storage: true
    subresources:
      status: {}
