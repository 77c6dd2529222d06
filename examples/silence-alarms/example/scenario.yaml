# east completes and west times out. Both silences are lifted.
apiVersion: tranche.dev/v1alpha1
kind: Scenario
start: 2026-03-14T22:00:00Z
takes: 35m
sites:
  - clusters: [west]
    complies: never
http:
  - {endpoint: alertmanager, method: GET, path: /api/v2/silences, json: []}
  - {endpoint: alertmanager, method: POST, path: /api/v2/silences}
  - {endpoint: alertmanager, method: DELETE, path: /api/v2/silence/*}
  # These replies keep no state, so the scenario says what Alertmanager lists once the silences are made.
  - endpoint: alertmanager
    at: 1m
    path: /api/v2/silences?filter=cluster%3D%22east%22
    json: [{id: silence-1, createdBy: tranche fleet/upgrade, status: {state: active}}]
  - endpoint: alertmanager
    at: 1m
    path: /api/v2/silences?filter=cluster%3D%22west%22
    json: [{id: silence-2, createdBy: tranche fleet/upgrade, status: {state: active}}]
