# Takes every cell site from 4.16 to 4.18, on four nights a week. Each site's night is that of its own time zone.
apiVersion: tranche.dev/v1alpha1
kind: Campaign
metadata:
  name: to-4-18
  namespace: fleet
spec:
  clusterSelector:
    matchLabels: {role: cell-site}
  hops:
    - {version: 4.17.20, managedPolicies: [platform-4-17]}
    - {version: 4.18.9, managedPolicies: [platform-4-18, operators-4-18]}
  rings:
    # With so few sites, the usual 95% would let a single dead one stop the campaign.
    - name: lab
      selector:
        matchLabels: {stage: lab}
      strategy: {maxConcurrency: 4}
      promotion: {threshold: 75%}
    - name: pilot
      count: 50
      strategy: {maxConcurrency: 25}
      promotion: {threshold: 90%, soak: 48h, approval: true}
    - name: early
      share: 10%
    - name: rest
  strategy:
    maxConcurrency: 200
    clusterTimeout: 120
  promotion: {soak: 24h}
  stragglers: {retries: 2, after: 12h}
  plugins:
    - name: maintenance-window
---
apiVersion: tranche.dev/v1alpha1
kind: Plugin
metadata:
  name: maintenance-window
spec:
  source: {builtin: maintenance-window}
  settings:
    windows:
      - {days: [Mon, Tue, Wed, Thu], start: "23:00", end: "05:00"}
