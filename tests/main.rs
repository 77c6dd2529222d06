//! Tranche end to end: the real binary, on real `etcd` and `kube-apiserver` processes.
//!
//! This is a test target of the `tranche` package, so that cargo builds the binary for it and it is never stale.
#![allow(clippy::unwrap_used, reason = "the harness fails a test by panicking")]

mod agreement;
mod campaigns;
mod day0;
mod demo;
mod diagnosis;
mod faults;
mod gates;
mod harness;
mod hubs;
mod ibgu;
mod install;
mod metric_gate;
mod metrics;
mod operator;
mod permissions;
mod plugins;
mod pre_caching;
mod proof;
mod recovery;
mod replicas;
mod rollouts;
mod silence_alarms;
mod startup;
mod steering;
mod strategies;
mod teardown;
mod ui;
mod upgrade_health;
mod works;
