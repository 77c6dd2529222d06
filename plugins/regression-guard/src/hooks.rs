//! The hooks: they read the rollout from the host, and put the judgement into its terms.

use std::collections::{BTreeMap, HashMap};

use chrono::DateTime;
use tranche_sdk::{
    Condition, Decision, Gate, Grants, Metadata, Plugin, Point, Problem, Report, Result, Subject, Time, Validate,
    clusters, context, holds, metadata,
    results::{self, ClusterResult},
    state,
};

use crate::{
    census::Census,
    hash::hash,
    judgement::{Admission, Judgement, Limit, Rollout},
    labels::{self, FEWEST_SITES, Label},
    normal,
    settings::{SCHEMA, Settings},
    sites::{self, Circumstances, Site, Standing},
    slices::{SliceId, Slices},
    words::{self, Account},
};

/// A call reads the whole rollout however few sites it is about, so it takes many.
const BATCH_SIZE: u32 = 5000;
/// The fewest failures that can be the evidence against a slice.
const FEWEST_GONE: usize = 2;
/// How many clusters, with all their labels, are in memory at once.
const PAGE: usize = 50;

/// The plugin.
pub struct RegressionGuard;

impl Plugin for RegressionGuard {
    fn metadata() -> Metadata {
        metadata!(Point::Validate, Point::BatchGate, Point::ClusterGate, Point::Report)
            .grants(Grants::default().conditions())
            .settings_schema(SCHEMA)
            .batch_size(BATCH_SIZE)
    }
}

impl Validate for RegressionGuard {
    fn validate() -> Result<Vec<Problem>> {
        let Settings { labels, ignore_labels, .. } = context::settings()?;
        let mut problems = vec![];
        for (setting, keys) in [("labels", &labels), ("ignoreLabels", &ignore_labels)] {
            for (index, key) in keys.iter().enumerate() {
                let is_in_both = setting == "labels" && ignore_labels.contains(key);
                let conflict = is_in_both.then(|| format!("{key:?} is also in ignoreLabels: keep one"));
                let field = format!("regression-guard settings.{setting}[{index}]");
                problems.extend(
                    clusters::check_label(key, "").err().or(conflict).map(|message| Problem { field, message }),
                );
            }
        }
        Ok(problems)
    }
}

impl Gate for RegressionGuard {
    fn check(point: Point, subjects: &[Subject]) -> Result<Vec<Decision>> {
        if point == Point::BatchGate {
            return subjects.iter().map(open_batch).collect();
        }
        let seen = Seen::read()?;
        let (slices, judgement) = (&seen.slices, &seen.judgement);
        if let gone @ FEWEST_GONE.. = seen.failed_and_gone() {
            holds::hold(&words::gone(gone));
        } else if let Some(results) = &judgement.failing {
            holds::hold(&words::failing(results));
        }
        let positions: HashMap<&str, usize> = seen.results.iter().map(|it| it.name.as_str()).zip(0..).collect();
        let (canaries, uid) = (context::canary_batches(), context::cgu::<String>("/metadata/uid")?.unwrap_or_default());
        // The host counts the starts that the stored status does not show yet. Each stored start makes a new key.
        let key = |Limit { slice, started, .. }: Limit| {
            format!("ramp {:08x}", hash(&format!("{uid} {:?} {} {started}", seen.resumed_at, slices.selector(slice))))
        };
        // Thousands of sites get a few texts.
        let (mut keys, mut closed) = (HashMap::new(), HashMap::new());
        let mut decide = |subject: &Subject| {
            let position = subject.cluster.as_deref().and_then(|name| positions.get(name));
            let Some((&site, batch)) = position.and_then(|site| Some((site, seen.results[*site].batch?))) else {
                return Decision::wait("the plan is being stored");
            };
            match judgement.admission(slices, site) {
                // Every other site waits for a canary, and its refusal would end the rollout.
                _ if batch <= canaries => Decision::allow(),
                Admission::Within(limits) => limits.into_iter().fold(Decision::allow(), |decision, limit| {
                    decision.claim(keys.entry(limit.slice).or_insert_with(|| key(limit)).clone(), limit.room)
                }),
                Admission::RolloutHeld(results) => Decision::wait(words::failing(results)),
                Admission::Ramping(slice) => {
                    closed.entry(slice).or_insert_with(|| Decision::wait(words::ramping(slices, slice))).clone()
                }
                Admission::SliceHeld(finding) => {
                    let selector = slices.selector(finding.slice);
                    let evidence = words::evidence(&selector, finding);
                    match seen.is_sliding {
                        true => Decision::wait(format!("{}: {evidence}", words::awaiting(&selector))),
                        // A site that waited would keep every later batch waiting.
                        false => Decision::refuse(evidence),
                    }
                }
            }
        };
        Ok(subjects.iter().map(&mut decide).collect())
    }
}

/// Lets a batch open once the results of the one before are stored. The first of an attempt takes the census.
fn open_batch(subject: &Subject) -> Result<Decision> {
    let progress = context::progress();
    if !progress.started || progress.outcome.is_some() || progress.in_flight > 0 {
        return Ok(Decision::wait("the results are being stored"));
    } else if subject.state_of_this_turn().and_then(Census::decode).is_some() {
        return Ok(Decision::allow());
    }
    let (sites, _) = sites::read(&results::get(Some(&[])), &Circumstances::default());
    let (labels, _) = labels::useful(shared_labels(&sites, &context::settings()?), planned(&sites));
    Ok(Decision::allow().keep(Census::take(&labels, planned(&sites)).encode()))
}

impl Report for RegressionGuard {
    fn report() -> Result<Vec<Condition>> {
        if !context::progress().started {
            return Ok(vec![]);
        }
        let Seen { sites, slices, released, changed, left_out, judgement, .. } = &Seen::read()?;
        Ok(Account { sites, slices, released, changed, left_out: *left_out }.conditions(judgement))
    }
}

/// The rollout as the hub stores it, and the judgement of that.
struct Seen {
    results: Vec<ClusterResult>,
    sites: Vec<Site>,
    slices: Slices,
    released: Vec<SliceId>,
    changed: Vec<String>,
    left_out: usize,
    is_sliding: bool,
    resumed_at: Option<u64>,
    judgement: Judgement,
}

impl Seen {
    fn read() -> Result<Seen> {
        let settings: Settings = context::settings()?;
        let strategy = |field: &str| format!("/spec/remediationStrategy/{field}");
        let is_sliding =
            context::cgu::<String>(&strategy("mode"))?.is_some_and(|it| it.eq_ignore_ascii_case("sliding"));
        let window = context::cgu::<i64>(&strategy("maxConcurrency"))?.and_then(|size| u32::try_from(size).ok());
        let circumstances = Circumstances {
            now: context::now().unix_millis,
            outcome: context::progress().outcome,
            lacks_deadlines: is_sliding && context::cgu::<i64>(&strategy("clusterTimeout"))?.unwrap_or(0) <= 0,
            broken: broken()?,
        };
        let results = results::get(Some(&[]));
        let (sites, next_change) = sites::read(&results, &circumstances);
        if let Some(unix_millis) = next_change.filter(|_| circumstances.outcome.is_none()) {
            context::ask_again(Time { unix_millis });
        }

        let shared = shared_labels(&sites, &settings);
        let (useful, left_out) = labels::useful(shared.clone(), planned(&sites));
        let (labels, changed) = match state::rollout().as_deref().and_then(Census::decode) {
            Some(census) => census.follow(shared, &sites),
            None => (useful, vec![]),
        };
        let rates = normal::rates(&labels, &results::earlier(), settings.normal_failure_percent / 100.0);
        let slices = Slices::new(labels, sites.len());

        let approvals: BTreeMap<String, String> = context::cgu("/status/tranche/approvals")?.unwrap_or_default();
        let is_approved = |slice: &SliceId| approvals.contains_key(&words::stage(&slices.selector(*slice)));
        let released = Vec::from_iter((1..slices.count()).take_while(|_| !approvals.is_empty()).filter(is_approved));
        let resumed_at = holds::released_at().map(|time| time.unix_millis);
        let window = is_sliding.then(|| window.filter(|size| *size > 0).unwrap_or(u32::MAX));
        let judgement = Rollout {
            settings: &settings,
            sites: &sites,
            slices: &slices,
            rates: &rates,
            window,
            released: &released,
            resumed_at,
        }
        .judge();
        Ok(Seen { results, sites, slices, released, changed, left_out, is_sliding, resumed_at, judgement })
    }

    /// How many sites that failed since the last resume have left the hub. Their labels went with them, so a slice that
    /// they had shown to fail would look sound again.
    fn failed_and_gone(&self) -> usize {
        let is_evidence = |site: &Site| site.standing == Standing::Failed && site.started_at >= self.resumed_at;
        let failed = self.results.iter().zip(&self.sites).filter(|(_, site)| is_evidence(site));
        let names = Vec::from_iter(failed.map(|(result, _)| result.name.clone()));
        names.chunks(PAGE).map(|page| page.len() - clusters::get(page).len()).sum()
    }
}

fn shared_labels(sites: &[Site], settings: &Settings) -> Vec<Label> {
    labels::shared(results::by_label(FEWEST_SITES), sites, settings)
}

fn planned(sites: &[Site]) -> usize {
    sites.iter().filter(|site| site.standing != Standing::Unplanned).count()
}

fn broken() -> Result<BTreeMap<String, u64>> {
    let broken: BTreeMap<String, String> = context::cgu("/status/tranche/broken")?.unwrap_or_default();
    let millis = |time: &str| u64::try_from(DateTime::parse_from_rfc3339(time).ok()?.timestamp_millis()).ok();
    Ok(broken.into_iter().filter_map(|(name, since)| Some((name, millis(&since)?))).collect())
}
