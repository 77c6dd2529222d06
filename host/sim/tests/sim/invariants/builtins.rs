//! The four built-in gates together, as their real components, on every rollout of a case.

use chrono::TimeDelta;
use proptest::prelude::*;
use tranche_api::cgu::Cgu;
use tranche_sim::world::World;

use super::{
    case::Case,
    check::{CheckResult, ensure},
    history::History,
    status::{attempt, in_progress, planned, succeeded, suspended},
    strategy::{ZONE, zone},
};
use crate::support::*;

#[derive(Clone, Debug)]
pub struct Builtins {
    /// The minute at which the maintenance window opens.
    opens: i64,
    /// How many sites of a zone may be in flight on the whole hub.
    places: usize,
    hold_minutes: i64,
}

prop_compose! {
    pub fn any_builtins()(opens in 0..6_i64, places in 1..=2_usize, hold_minutes in 0..=1_i64) -> Builtins {
        Builtins { opens, places, hold_minutes }
    }
}

/// The annotation that lets the second half of an attempt's sites start.
fn approval(cgu: &Cgu) -> String {
    let retry = if attempt(cgu) == 0 { String::new() } else { format!("retry-{}-", attempt(cgu)) };
    format!("approval.tranche.dev/{retry}percent-50")
}

impl Builtins {
    pub fn add_to(&self, hub: Hub) -> Hub {
        let windows = json!([{ "start": format!("00:{:02}", self.opens), "end": "23:00" }]);
        let gates = [
            ("maintenance-window", json!({ "windows": windows, "defaultZone": "UTC", "durationMinutes": 1 })),
            ("topology-spread", json!({ "limits": [{ "label": ZONE, "maxConcurrency": self.places }] })),
            ("approval", json!({ "percentages": [50] })),
            ("site-ready", json!({ "refuseAfterMinutes": 3, "holdMinutes": self.hold_minutes })),
        ];
        gates.into_iter().fold(hub, |hub, (name, settings)| {
            let spec = json!({
                "source": { "builtin": name }, "settings": settings,
                "grants": { "conditions": true }, "requiredNamespaces": ["*"],
            });
            hub.with(Kind::Plugin, json!({ "metadata": { "name": name }, "spec": spec }))
        })
    }

    /// Checks that every gate should have let a site start, as one of `started` in this attempt. Returns whether that
    /// took an approval.
    pub fn check_start(
        &self,
        case: &Case,
        world: &World,
        history: &History,
        cgu: &Cgu,
        site: &str,
        started: usize,
    ) -> Result<bool, String> {
        let (name, now) = (&cgu.metadata.name, world.now());
        ensure!(now >= TimeDelta::minutes(self.opens), "gates: {name} started {site} before its window");
        ensure!(!case.is_offline(site, now - history.lag()..now), "gates: {name} started {site}, which is offline");
        self.check_spread(world, history, cgu, site)?;
        let needs_approval = started > planned(cgu).count() / 2;
        let is_approved = cgu.metadata.annotation(&approval(cgu)).is_some() || history.last_word.of(cgu).is_approved;
        ensure!(is_approved || !needs_approval, "gates: {name} started {site} without approval");
        Ok(needs_approval)
    }

    fn check_spread(&self, world: &World, history: &History, own: &Cgu, site: &str) -> CheckResult {
        let running =
            world.cgus().iter().filter(|(key, cgu)| world.get(CGU, key).is_some() && succeeded(cgu).is_none());
        let peers = running.flat_map(|(_, cgu)| in_progress(cgu)).filter(|other| zone(other) == zone(site)).count();
        // A canary that runs again may borrow the place of a site that waits for it.
        let peers = peers - suspended(own).filter(|other| zone(other) == zone(site)).count().min(1);
        let is_excused = history.may_see_stale_write(world.now());
        ensure!(peers <= self.places || is_excused, "gates: {peers} sites are in flight in {}", zone(site));
        Ok(())
    }
}
