# Two sites that were deleted 17 hours ago, after their installs had failed.
apiVersion: v1
kind: Namespace
metadata:
  name: bad-hint
  labels: {cluster.open-cluster-management.io/managedCluster: bad-hint}
  deletionTimestamp: "2026-03-14T05:00:00Z"
spec: {finalizers: [kubernetes]}
---
apiVersion: v1
kind: Secret
metadata:
  name: bmc
  namespace: bad-hint
  finalizers: [baremetalhost.metal3.io/secret]
  deletionTimestamp: "2026-03-14T05:00:05Z"
---
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata:
  name: node
  namespace: bad-hint
  finalizers: [baremetalhost.metal3.io]
  deletionTimestamp: "2026-03-14T05:00:05Z"
spec:
  online: true
  automatedCleaningMode: metadata
  bmc: {address: "redfish://bad-hint.bmc.invalid/1", credentialsName: bmc}
status:
  provisioning: {state: deprovisioning}
  errorType: provisioning error
  errorMessage: no disk matches the root device hints
  errorCount: 1
  lastUpdated: "2026-03-14T05:00:06Z"
---
apiVersion: v1
kind: Namespace
metadata:
  name: bad-login
  labels: {cluster.open-cluster-management.io/managedCluster: bad-login}
  deletionTimestamp: "2026-03-14T05:00:00Z"
spec: {finalizers: [kubernetes]}
---
apiVersion: v1
kind: Secret
metadata:
  name: bmc
  namespace: bad-login
  finalizers: [baremetalhost.metal3.io/secret]
  deletionTimestamp: "2026-03-14T05:00:05Z"
---
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata:
  name: node
  namespace: bad-login
  finalizers: [baremetalhost.metal3.io]
  deletionTimestamp: "2026-03-14T05:00:05Z"
spec:
  online: true
  automatedCleaningMode: metadata
  bmc: {address: "redfish://bad-login.bmc.invalid/1", credentialsName: bmc}
status:
  provisioning: {state: registering}
  errorType: registration error
  errorMessage: the BMC answered 401
  errorCount: 9
  lastUpdated: "2026-03-14T21:10:00Z"
