# The chart's values on the tests' hubs. They add only what the tests' Plugins and features need.
rbac:
  # Each test makes its own namespaces, after the chart is installed.
  secretNamespaces: ["*"]
  acceleratedZtpNamespaces: ["*"]
  pluginRules:
    - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
    - {apiGroups: [""], resources: [secrets], verbs: [list, watch, patch]}
    - {apiGroups: [metal3.io], resources: [baremetalhosts], verbs: [list, watch, patch]}
    - {apiGroups: [example.com], resources: [gadgets], verbs: [list, watch]}
    - {apiGroups: [mended.example.com], resources: [hosts], verbs: [list, watch, patch]}
    - {apiGroups: [tower.ansible.com], resources: [ansiblejobs], verbs: [get, list, watch, create, patch, delete]}
