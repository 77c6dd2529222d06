# Values for a hub with no route to the internet. Put your own mirror, names and addresses in place of these.
image:
  repository: mirror.example.com:8443/tranche
  pullSecrets: [mirror-pull-secret]

spokeImages:
  precache: mirror.example.com:8443/talm-precache:4.20
  recovery: mirror.example.com:8443/talm-recovery:4.20
  aztp: mirror.example.com:8443/talm-aztp:4.20

rbac:
  # Where the pull secret is that Plugins name for the mirror.
  secretNamespaces: [tranche]
  # Only for accelerated ZTP, as the image aztp is.
  acceleratedZtpNamespaces: ["*"]

# The CA of the mirror and of the local update service.
caBundle:
  configMapName: mirror-ca

networkPolicy:
  egress:
    # DNS. OpenShift's pods listen on 5353.
    - to:
        - namespaceSelector: {}
      ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        - {port: 5353, protocol: UDP}
        - {port: 5353, protocol: TCP}
    # The API servers, the update service and the mirror.
    - to:
        - ipBlock: {cidr: 192.0.2.0/24}
      ports:
        - port: 443
        - port: 6443
        - port: 8443
