# The CRDs and the namespace are left out, so that deleting these never deletes a rollout.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - tranche.yaml
