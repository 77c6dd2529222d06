//! Reads the sites' values before their upgrade. A site that has none does not start.

use std::collections::BTreeSet;

use tranche_sdk::{Decision, Reply, Subject, Time, context};

use crate::{
    baseline::Baseline,
    prometheus,
    samples::Samples,
    settings::{Settings, at},
    site_of,
};

/// A deadline that is further past than this many seconds fell while the plugin was not asked, as in a pause.
const UNWATCHED: u64 = 600;

/// Whether a site can start.
#[derive(Debug, PartialEq)]
enum Start {
    /// It has its baseline already. In a retry it may be upgraded, so a new one would hide the damage.
    Kept,
    /// It has these values, one for each metric.
    Ready(Vec<f64>),
    /// It waits for this reason, with this state: the time at which it is given up, or none.
    Waiting(String, String),
    GivenUp(String),
}

/// At `cluster-gate`, where a site waits without a slot. Its start may be hours away, so no value is kept yet.
pub fn gate(settings: &Settings, subjects: &[Subject]) -> Vec<Decision> {
    let decide = |(start, subject): (Start, &Subject)| match start {
        Start::Ready(_) if subject.state.as_ref().is_some_and(|state| !state.is_empty()) => Decision::allow().keep(""),
        Start::Kept | Start::Ready(_) => Decision::allow(),
        Start::Waiting(why, state) => {
            let state = Some(state).filter(|state| state != subject.state.as_deref().unwrap_or_default());
            Decision { state, ..Decision::wait_until(next_poll(settings), why) }
        }
        Start::GivenUp(why) => Decision::refuse(why),
    };
    read(settings, subjects).into_iter().zip(subjects).map(decide).collect()
}

/// At `cluster-start`.
pub fn keep(settings: &Settings, subjects: &[Subject]) -> Vec<Reply> {
    let reply = |start| match start {
        Start::Kept => Reply::done(),
        Start::Ready(values) => {
            let time = settings.last_poll(context::now());
            Reply::done().keep(Baseline::new(context::retries(), time, settings.metrics.iter().zip(values)).to_string())
        }
        Start::Waiting(why, state) => Reply::again(next_poll(settings), why).keep(state),
        Start::GivenUp(why) => Reply::failed(why),
    };
    read(settings, subjects).into_iter().map(reply).collect()
}

fn next_poll(settings: &Settings) -> Time {
    at(settings.last_poll(context::now()) + settings.poll_seconds)
}

fn read(settings: &Settings, subjects: &[Subject]) -> Vec<Start> {
    let is_new = |subject: &&Subject| Baseline::read(subject.state.as_deref()).is_none();
    let sites: BTreeSet<&str> = subjects.iter().filter(is_new).map(site_of).collect();
    let (now, metrics) = (settings.last_poll(context::now()), settings.metrics.iter().filter(|_| !sites.is_empty()));
    let samples: Result<Vec<Samples>, String> =
        metrics.map(|metric| prometheus::query(metric, &settings.site_label, &sites, now)).collect();
    let start = |subject: &Subject| match &samples {
        _ if !is_new(&subject) => Start::Kept,
        // That is no fault of the site's, so its time does not run.
        Err(why) => Start::Waiting(why.clone(), String::new()),
        Ok(samples) => match values(settings, samples, site_of(subject)) {
            Ok(values) => Start::Ready(values),
            Err(why) => without_data(settings, why, subject.state_of_this_turn().and_then(|it| it.parse().ok()), now),
        },
    };
    subjects.iter().map(start).collect()
}

fn values(settings: &Settings, samples: &[Samples], site: &str) -> Result<Vec<f64>, String> {
    let values = settings.metrics.iter().zip(samples).map(|(metric, samples)| {
        samples.value(site).map_err(|why| format!("{} has no value before the upgrade: {why}", metric.name))
    });
    values.collect()
}

fn without_data(settings: &Settings, why: String, deadline: Option<u64>, now: u64) -> Start {
    let deadline = deadline.filter(|deadline| now <= deadline + UNWATCHED);
    match deadline.unwrap_or(now + settings.data_wait_minutes * 60) {
        deadline if deadline <= now => Start::GivenUp(why),
        deadline => Start::Waiting(why, deadline.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_with_no_data_is_given_up_only_after_a_wait_that_was_watched() {
        let start = |deadline, now| without_data(&Settings::default(), "why".into(), deadline, now);
        let waiting = |state: &str| Start::Waiting("why".into(), state.into());
        assert_eq!([start(None, 30), start(Some(630), 600)], [waiting("630"), waiting("630")]);
        assert_eq!(start(Some(630), 630), Start::GivenUp("why".into()));
        assert_eq!(start(Some(630), 9000), waiting("9600"));
    }
}
