# What deploy/disconnected.yaml leaves out.
leaderElection: {namespace: talm}
rbac:
  secretNamespaces: [upgrades]
  acceleratedZtpNamespaces: [talm]
  pluginRules: [{apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, patch, delete]}]
logFormat: text
metrics:
  tls: {openshiftServiceCA: true}
  serviceMonitor: {enabled: true, labels: {release: watch}}
  alerts: {enabled: true}
  dashboard: {enabled: true}
aztpConfigMap: {namespace: ztp, name: late}
insecureGraphCall: true
proxy: {http: "http://proxy.example.com:3128", https: "http://proxy.example.com:3128", noProxy: .svc}
priorityClassName: system-cluster-critical
nodeSelector: {node-role.kubernetes.io/infra: ""}
tolerations: [{key: node-role.kubernetes.io/infra, operator: Exists}]
podAnnotations: {example.com/team: edge}
extraArgs: [--settle=10s]
extraEnv: [{name: RUST_LOG, value: tranche=debug}]
extraVolumes: [{name: plugins, configMap: {name: plugins}}]
extraVolumeMounts: [{name: plugins, mountPath: /plugins}]
