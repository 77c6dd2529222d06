//! `tranche-net` against servers on loopback: the tests' own, a real registry, and cosign.

#![allow(clippy::unwrap_used, reason = "a helper that fails has failed its test")]

mod credentials;
mod graphs;
mod local;
mod pages;
mod realms;
mod registries;
mod requests;
mod signatures;
mod support;
