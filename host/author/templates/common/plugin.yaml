# The terms on which the plugin runs, here and on a hub.
apiVersion: tranche.dev/v1alpha1
kind: Plugin
metadata:
  name: "plugin-name"
spec:
  # For a hub, put here the source that `tranche plugin push` prints.
  source:
    file: plugin.wasm
  settings:
    label: example.com/hold
  # What `tranche plugin inspect` says that the plugin asks for. All else is denied.
  grants: {}
