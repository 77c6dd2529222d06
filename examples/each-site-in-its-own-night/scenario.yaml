apiVersion: tranche.dev/v1alpha1
kind: Scenario
start: 2026-03-07T15:00:00Z
takes: 40m
