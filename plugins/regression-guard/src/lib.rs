//! Catches a bad release after a few sites, holds the sites that are like them, and lets the rest go on.
//!
//! A *slice* is the whole fleet, the sites with one label value, or those with a pair of values. Each call works
//! everything out again from the rollout's results, so the gate and the report agree, and a restart loses nothing. A site
//! that has started counts with the labels that it had then, which the host records.
//!
//! | Module | Job |
//! |---|---|
//! | [`sites`] | What each site's result counts as |
//! | [`labels`] | Which labels are useful |
//! | [`slices`] | The slices that those labels make |
//! | [`normal`] | How often each site fails on any night |
//! | [`evidence`] | The statistical test |
//! | [`findings`] | Which slices explain the failures, if any does |
//! | [`ramp`] | How many sites of a slice may be in flight |
//! | [`judgement`] | All of that together: which site may start |
//!
//! Those are pure, and `benches/nights` drives them. Only `hooks` calls the host.

pub mod evidence;
pub mod findings;
mod hash;
mod hooks;
pub mod judgement;
pub mod labels;
pub mod normal;
pub mod ramp;
pub mod settings;
pub mod sites;
pub mod slices;
#[cfg(test)]
mod tests;
mod words;

pub use hooks::RegressionGuard;

tranche_sdk::export!(RegressionGuard: validate, gate, report);
