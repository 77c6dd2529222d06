apiVersion: tranche.dev/v1alpha1
kind: Scenario
http:
  - {endpoint: alertmanager, json: []}
  - {endpoint: alertmanager, path: /api/v2/silences?filter=cluster%3D%22west%22, status: 503}
