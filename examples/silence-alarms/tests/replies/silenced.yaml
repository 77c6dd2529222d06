apiVersion: tranche.dev/v1alpha1
kind: Scenario
http:
  - {endpoint: alertmanager, method: POST}
  - {endpoint: alertmanager, method: DELETE}
  - endpoint: alertmanager
    method: GET
    json:
      - {id: own, createdBy: tranche fleet/upgrade, status: {state: active}}
      - {id: a-persons, createdBy: on-call, status: {state: active}}
      - {id: last-nights, createdBy: tranche fleet/upgrade, status: {state: expired}}
