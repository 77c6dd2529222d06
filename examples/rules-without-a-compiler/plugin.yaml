# Lab sites are left out, and the sites with the fewest users go first. No site starts before 01:00 on its own clock
# or during a change freeze, and one that is too old for this upgrade is refused.
apiVersion: tranche.dev/v1alpha1
kind: Plugin
metadata:
  name: house-rules
spec:
  source: {builtin: rule}
  grants:
    hubReads:
      - {kind: ConfigMap, namespaces: [site-data]}
  overridable: [params]
  settings:
    params: {oldest: 4.14.0}
    variables:
      - name: freeze
        expression: hub.get('ConfigMap', 'site-data', 'freeze')
    select:
      - expression: site.labels[?'tier'].orValue('') != 'lab'
        message: lab sites have a rollout of their own
    order:
      - expression: int(site.labels.users)
    clusterGate:
      - expression: "!semver(site.labels.openshiftVersion).isLessThan(semver(params.oldest))"
        otherwise: Refuse
        messageExpression: "'it is at %s, and needs %s first'.format([site.labels.openshiftVersion, params.oldest])"
      - expression: now.getHours(site.annotations['example.com/zone']) in [1, 2, 3, 4]
        message: it is not night there
      - expression: variables.freeze == null
        messageExpression: "'changes are frozen for ' + variables.freeze.data.reason"
    conditions:
      - type: Halfway
        expression: progress.started && progress.complete * 2 >= progress.planned
        messageExpression: "'%d of %d complete'.format([progress.complete, progress.planned])"
