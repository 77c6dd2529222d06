apiVersion: v2
name: tranche
description: Upgrades fleets of OpenShift clusters from a hub
type: application
version: 0.1.0
appVersion: 0.1.0
