# The release breaks every site that has the card e810. The operator looks in the morning, and skips those sites.
apiVersion: tranche.dev/v1alpha1
kind: Scenario
start: 2026-03-14T22:00:00Z
takes: 35m
sites:
  - percent: 2
    complies: never
  - complies: never
    clusters: [
      site-003, site-007, site-010, site-011, site-013, site-020, site-029, site-032,
      site-034, site-037, site-049, site-057, site-059, site-060, site-064, site-083,
      site-087, site-090, site-097, site-102, site-104, site-113, site-115, site-120]
edits:
  - at: 9h
    skip: {rollout: upgrade, selector: nic=e810}
    reason: the driver for e810 is broken
