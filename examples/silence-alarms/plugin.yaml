apiVersion: tranche.dev/v1alpha1
kind: Plugin
metadata:
  name: silence-alarms
spec:
  # For a hub, put here the source that `tranche plugin push` prints.
  source:
    file: plugin.wasm
  settings:
    expiryMinutes: 240
  overridable: [expiryMinutes]
  grants:
    http:
      - name: alertmanager
        url: https://alertmanager.example.com
        methods: [GET, POST, DELETE]
        pathPrefixes: [/api/v2/silences, /api/v2/silence]
        credentials:
          type: Header
          secret: {namespace: tranche, name: alertmanager-token}
