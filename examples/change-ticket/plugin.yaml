apiVersion: tranche.dev/v1alpha1
kind: Plugin
metadata:
  name: change-ticket
spec:
  # For a hub, put here the source that `tranche plugin push` prints.
  source:
    file: plugin.wasm
  grants:
    http:
      - name: tickets
        url: https://tickets.example.com
        methods: [POST]
        pathPrefixes: [/tickets]
        credentials:
          type: Header
          secret: {namespace: tranche, name: tickets-token}
