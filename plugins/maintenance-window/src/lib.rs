//! Starts a site only if it can finish within a window on its own wall clock.
//!
//! This file asks the host. The rest are pure functions of what it answered.

mod calendar;
mod settings;
mod start;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use chrono::DateTime;
use tranche_sdk::{
    Decision, Gate, Metadata, Plugin, Point, Problem, Result, Subject, Time, Validate, clusters, context, metadata,
};

use crate::{
    calendar::MINUTE,
    settings::{Settings, problem},
    start::{Need, Start},
};

/// The plugin.
pub struct MaintenanceWindow;

tranche_sdk::export!(MaintenanceWindow: validate, gate);

impl Plugin for MaintenanceWindow {
    fn metadata() -> Metadata {
        metadata!(Point::Validate, Point::ClusterGate).settings_schema(settings::SCHEMA).batch_size(250)
    }
}

impl Validate for MaintenanceWindow {
    fn validate() -> Result<Vec<Problem>> {
        let settings: Settings = context::settings()?;
        let mut problems = match settings.calendar() {
            Ok(calendar) => {
                let misfit = fixed_minutes(&settings)?.zip(calendar.longest().map(|longest| longest / MINUTE));
                let misfit = misfit.filter(|(minutes, longest)| minutes >= longest).map(|(minutes, longest)| {
                    let remedy = "lengthen it, or lower durationMinutes, which is clusterTimeout by default";
                    problem(
                        "windows",
                        format!("the longest has {longest} min, and needs more than {minutes}: {remedy}"),
                    )
                });
                Vec::from_iter(misfit)
            }
            Err(problems) => problems,
        };
        let unknown_zone = settings.default_zone.as_deref().and_then(|name| start::zone(name).err());
        problems.extend(unknown_zone.map(|message| problem("defaultZone", message)));
        let illegal_key = clusters::check_label(&settings.zone_key, "").err();
        problems.extend(illegal_key.map(|message| problem("zoneKey", message)));
        Ok(problems)
    }
}

impl Gate for MaintenanceWindow {
    fn check(_: Point, subjects: &[Subject]) -> Result<Vec<Decision>> {
        let (settings, now): (Settings, _) = (context::settings()?, context::now().unix_millis.cast_signed());
        // The Plugin's own settings can be edited after a rollout was validated.
        let calendar = settings.calendar().map_err(|faults| format!("{}: {}", faults[0].field, faults[0].message))?;
        let default_zone = settings.default_zone.as_deref();
        default_zone.map(start::zone).transpose()?;
        let (need, not_after) = (need(&settings)?, not_after()?);

        let in_zone = |name: &str| match start::zone(name).map(|it| start::decide(&calendar, &it, need, not_after, now))
        {
            Ok(Start::Until(latest)) => {
                // Something else may keep the site waiting until this is no longer true.
                context::ask_again(time(latest));
                Decision::allow()
            }
            Ok(Start::Held(reason, again)) => Decision::wait_until(time(again), reason),
            Err(fault) => Decision::refuse(fault),
        };
        let (key, mut by_zone) = (&settings.zone_key, BTreeMap::new());
        let decide = |subject: &Subject| {
            let site = clusters::get(subject.cluster.as_slice()).pop();
            match site.as_ref().and_then(|site| site.annotation(key).or(site.label(key))).or(default_zone) {
                Some(name) => by_zone.entry(name.to_owned()).or_insert_with(|| in_zone(name)).clone(),
                None => Decision::refuse(format!("it has no time zone: give it the annotation or label {key}")),
            }
        };
        Ok(subjects.iter().map(decide).collect())
    }
}

/// How long each site may take, if that does not depend on its batch.
fn fixed_minutes(settings: &Settings) -> Result<Option<i64>> {
    let cluster_timeout = context::cgu::<i64>("/spec/remediationStrategy/clusterTimeout")?;
    Ok(settings.duration_minutes.or(cluster_timeout.filter(|minutes| *minutes > 0)))
}

fn need(settings: &Settings) -> Result<Need> {
    // Longer than any window, and short enough to reckon with.
    const LONGEST: i64 = u32::MAX as i64;
    Ok(match fixed_minutes(settings)? {
        Some(minutes) => Need::Fixed(minutes.min(LONGEST) * MINUTE),
        None => Need::RestOfBatch(context::batch_time_left().ok_or("there is no batch")?.as_millis().try_into()?),
    })
}

/// chrono reads it, since jiff's parser would add much to the code that the host compiles.
fn not_after() -> Result<Option<i64>> {
    let Some(text) = context::cgu::<String>("/spec/remediationStrategy/notAfter")? else { return Ok(None) };
    Ok(Some(DateTime::parse_from_rfc3339(&text).map_err(|error| format!("notAfter: {error}"))?.timestamp_millis()))
}

fn time(millis: i64) -> Time {
    Time { unix_millis: millis.cast_unsigned() }
}
