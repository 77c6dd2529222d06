//! Tranche's engine on Kubernetes.
