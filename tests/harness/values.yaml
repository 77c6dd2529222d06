# The chart's values on the tests' hubs. They add only what the tests' Plugins are granted.
rbac:
  pluginRules:
    - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
    - {apiGroups: [""], resources: [secrets], verbs: [list, watch, patch]}
    - {apiGroups: [metal3.io], resources: [baremetalhosts], verbs: [list, watch, patch]}
    - {apiGroups: [example.com], resources: [gadgets], verbs: [list, watch]}
    - {apiGroups: [mended.example.com], resources: [hosts], verbs: [list, watch, patch]}
