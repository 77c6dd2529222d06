# Every site complies. Ten minutes in, the night halves the calls on all of them, which fails none. But the site with
# one network card carries fewer calls than even that explains, and it fails.
apiVersion: ran.openshift.io/v1alpha1
kind: ClusterGroupUpgrade
metadata:
  name: upgrade
  namespace: fleet
spec:
  clusterLabelSelectors:
    - matchLabels: {role: du}
  managedPolicies: [platform-upgrade]
  remediationStrategy: {maxConcurrency: 3, timeout: 240}
  plugins:
    - name: metric-gate
---
apiVersion: tranche.dev/v1alpha1
kind: Plugin
metadata:
  name: metric-gate
spec:
  source: {builtin: metric-gate}
  grants:
    events: true
    http:
      - name: prometheus
        url: https://prometheus.example.com
        methods: [GET, POST]
        pathPrefixes: [/api/v1/query]
  settings:
    metrics:
      - name: calls
        query: sum by (cluster) (rate(calls_total{$sites}[5m]))
        worse: Lower
        tolerancePercent: 20
