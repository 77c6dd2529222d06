//! Judges the sites that comply, once they have soaked.

use std::collections::{BTreeMap, BTreeSet};

use tranche_sdk::{Decision, Result, Subject, clusters, context, events};

use crate::{
    baseline::Baseline,
    comparison::Fleet,
    judge::{self, Change, FEWEST},
    prometheus,
    samples::Samples,
    settings::{Metric, Settings, at},
    site_of,
};

/// A site whose soak is over.
struct Soaked<'a> {
    name: &'a str,
    baseline: Baseline,
    /// When it fails if it still has no value, in seconds since 1970.
    deadline: u64,
}

/// What a metric shows of a site. Of several, the greatest decides.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Finding {
    Sound,
    /// It is no worse than it was, and too few other sites show what it would have been.
    SoundAlone,
    /// Nothing yet, for this reason.
    Unknown(String),
    /// It has had no value for too long.
    Missing(String),
    Worse(String),
}

pub fn gate(settings: &Settings, subjects: &[Subject]) -> Result<Vec<Decision>> {
    let now = settings.last_poll(context::now());
    let stages: Vec<_> = subjects.iter().map(|subject| soaked(settings, subject, now)).collect();
    let due: Vec<&Soaked> = stages.iter().flatten().collect();
    let mut findings = if due.is_empty() { BTreeMap::new() } else { examine(settings, &due, now)? };
    let decide = |stage: Result<Soaked, Decision>| {
        let name = match stage {
            Ok(site) => site.name,
            Err(decision) => return Ok(decision),
        };
        Ok(match findings.remove(name).ok_or("the settings have no metric")? {
            Finding::Sound => Decision::allow(),
            Finding::SoundAlone => {
                let note =
                    format!("fewer than {FEWEST} comparison sites have data, so it was held to its own earlier values");
                events::warning("NoComparisonSites", &note, Some(name));
                Decision::allow()
            }
            Finding::Unknown(why) => Decision::wait_until(at(now + settings.poll_seconds), why),
            Finding::Missing(why) | Finding::Worse(why) => Decision::refuse(why),
        })
    };
    stages.into_iter().map(decide).collect()
}

/// The site if it is to be judged now, or else its answer.
fn soaked<'a>(settings: &Settings, subject: &'a Subject, now: u64) -> Result<Soaked<'a>, Decision> {
    let (name, minutes) = (site_of(subject), settings.soak_minutes);
    let baseline = Baseline::read(subject.state.as_deref());
    let baseline = baseline.ok_or_else(|| Decision::refuse("no values were kept from before its upgrade"))?;
    let since = clusters::steady_since(name).ok_or_else(|| Decision::wait("offline, so its soak has not begun"))?;
    match settings.poll_after(since, minutes) {
        end if now < end => {
            Err(Decision::wait_until(at(end), format!("soaks for {minutes} min before its metrics are read")))
        }
        end => Ok(Soaked { name, baseline, deadline: end + settings.data_wait_minutes * 60 }),
    }
}

/// Each metric takes one query for now, and one for each time from which the sites have their baselines.
fn examine<'a>(settings: &Settings, due: &[&Soaked<'a>], now: u64) -> Result<BTreeMap<&'a str, Finding>> {
    let fleet = Fleet::load(settings.compare_within.as_ref())?;
    let mut chosen = BTreeMap::new();
    let mut by_time = BTreeMap::<u64, Vec<(&Soaked, Vec<&str>)>>::new();
    for &site in due {
        let Baseline { attempt, time, .. } = site.baseline;
        let others = chosen.entry((attempt, time, fleet.labels_of(site.name)));
        let others = others.or_insert_with_key(|(.., labels)| fleet.comparable(&site.baseline, labels));
        by_time.entry(time).or_default().push((site, others.clone()));
    }
    let query = |metric, sites: &BTreeSet<&str>, time| prometheus::query(metric, &settings.site_label, sites, time);
    let everyone = names(by_time.values().flatten());
    let present: Vec<_> = settings.metrics.iter().map(|metric| query(metric, &everyone, now)).collect();

    // The earliest sites get all their queries first, so that a call which runs out of requests still judges some.
    let mut findings = BTreeMap::new();
    for (time, group) in &by_time {
        for (metric, present) in settings.metrics.iter().zip(&present) {
            let is_needed =
                group.iter().any(|(site, others)| !others.is_empty() || site.baseline.value(metric).is_none());
            let past = (is_needed && present.is_ok()).then(|| query(metric, &names(group), *time)).transpose();
            for (site, others) in group {
                let finding = match (present, &past) {
                    (Ok(present), Ok(past)) => find(metric, site, others, (past.as_ref(), present), now),
                    (Err(why), _) | (_, Err(why)) => Finding::Unknown(why.clone()),
                };
                let earlier = findings.remove(site.name).unwrap_or(Finding::Sound);
                findings.insert(site.name, finding.max(earlier));
            }
        }
    }
    Ok(findings)
}

fn names<'a>(sites: impl IntoIterator<Item = &'a (&'a Soaked<'a>, Vec<&'a str>)>) -> BTreeSet<&'a str> {
    sites.into_iter().flat_map(|(site, others)| others.iter().copied().chain([site.name])).collect()
}

fn find(
    metric: &Metric,
    site: &Soaked,
    others: &[&str],
    (past, present): (Option<&Samples>, &Samples),
    now: u64,
) -> Finding {
    let (name, earlier) = (&metric.name, |site: &str| past?.value(site).ok());
    let change = |other: &&str| Some(Change { before: earlier(other)?, now: present.value(other).ok()? });
    let changes: Vec<Change> = others.iter().filter_map(change).collect();
    // Then the monitoring is at fault. The site is neither failed for that, nor passed without the comparison.
    if changes.len() < FEWEST && others.len() - changes.len() >= FEWEST {
        return Finding::Unknown(format!(
            "the comparison sites have no value of {name}, now or from before the upgrade"
        ));
    }
    let before = site.baseline.value(metric).or_else(|| earlier(site.name));
    let own = match (before, present.value(site.name)) {
        (Some(before), Ok(now)) => Ok(Change { before, now }),
        (None, _) => Err(format!("{name} has no value before the upgrade: its query was edited, and finds none")),
        (_, Err(why)) => Err(format!("{name} has no value after the upgrade: {why}")),
    };
    match own.map(|own| judge::regression(metric, own, &changes)) {
        Ok(Some(how)) => Finding::Worse(how),
        Ok(None) if changes.len() < FEWEST => Finding::SoundAlone,
        Ok(None) => Finding::Sound,
        Err(why) if now < site.deadline => Finding::Unknown(why),
        Err(why) => Finding::Missing(why),
    }
}
