# The default is the local tag that scripts/build-image gives. Push that image where your hub can pull it.
image:
  repository: localhost/tranche
  # Empty means the chart's appVersion.
  tag: ""
  # sha256:..., in place of the tag. A mirror by ImageDigestMirrorSet needs it.
  digest: ""
  pullPolicy: IfNotPresent
  # The names of Secrets.
  pullSecrets: []

# One acts, and the others stand by.
replicas: 2

leaderElection:
  # Where the Lease is. Tranche and TALM exclude each other only if this is TALM's namespace. Empty means the release's.
  namespace: ""

rbac:
  # Where the controller may get a Secret by name: an image-based upgrade's pull secret, and those that Plugins name.
  # ["*"] means everywhere, and [] nowhere. Each namespace must exist.
  secretNamespaces: []
  # Where it may create and patch ConfigMaps for accelerated ZTP, which writes one in each such cluster's namespace.
  # ["*"] means everywhere, which a hub needs unless those namespaces exist beforehand.
  acceleratedZtpNamespaces: []
  # The rules of a role of its own for what Plugins are granted: list and watch for hubReads, and patch for remedies.
  # hubObjects needs get, list, watch, create, patch and delete.
  pluginRules: []

approval:
  # Lets only approvers approve by annotation, and lets nobody approve or steer in another's name. It needs
  # Kubernetes 1.30, which is OpenShift 4.17.
  admissionPolicy: true

# text or json.
logFormat: json

metrics:
  tls:
    # A Secret with tls.crt, tls.key and ca.crt, for the name tranche-metrics.<namespace>.svc.
    secretName: ""
    # Have OpenShift's service CA make the certificate. With neither, it is self-signed and scrapes do not verify it.
    openshiftServiceCA: false
  # These two need the Prometheus operator's CRDs.
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

# What runs on the spokes. Each is needed only for its feature.
spokeImages:
  precache: ""
  recovery: ""
  aztp: ""

# The ConfigMap in which accelerated ZTP nests what is applied late. Empty means ztp-profile/ztp-post-provision.
aztpConfigMap:
  namespace: ""
  name: ""

# Do not verify the certificate of the update graph's server. Prefer caBundle.
insecureGraphCall: false

# A ConfigMap of PEM certificates, to be trusted beside the public roots.
caBundle:
  configMapName: ""

# For registries, the update graph and plugins' requests.
proxy:
  http: ""
  https: ""
  noProxy: ""

networkPolicy:
  enabled: true
  # The peers that may reach the metrics port. Empty means any; a scrape needs a token all the same.
  metricsFrom: []
  # Egress rules. The default allows all, since only you know where your registries and plugins' endpoints are.
  egress: [{}]

# docs/performance.md has the figures behind these. A CPU limit would delay deadlines.
resources:
  requests:
    cpu: 200m
    memory: 256Mi
  limits:
    memory: 1Gi

priorityClassName: ""
nodeSelector: {}
tolerations: []
podAnnotations: {}

# More flags for `tranche run`, such as --settle=10s.
extraArgs: []
extraEnv: []
# For Plugins whose source is a file.
extraVolumes: []
extraVolumeMounts: []
