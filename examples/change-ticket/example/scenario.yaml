# east completes and west times out, twice. Both attempts are on one ticket.
apiVersion: tranche.dev/v1alpha1
kind: Scenario
start: 2026-03-14T22:00:00Z
takes: 35m
sites:
  - clusters: [west]
    complies: never
edits:
  - {at: 90m, retry: upgrade}
http:
  - {endpoint: tickets, method: POST, path: /tickets, json: {id: 4711}}
  - {endpoint: tickets, method: POST, path: /tickets/4711/comments}
