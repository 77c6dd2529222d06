//! Upgrades fleets of OpenShift clusters from a hub.
