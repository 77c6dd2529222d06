# It is 00:50 in Berlin. A freeze begins while the first site is in flight, and holds the second.
apiVersion: tranche.dev/v1alpha1
kind: Scenario
start: 2026-03-14T23:50:00Z
takes: 15m
edits:
  - at: 20m
    apply:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: freeze, namespace: site-data}
      data: {reason: incident 4711}
  - at: 40m
    delete: {kind: ConfigMap, name: site-data/freeze}
