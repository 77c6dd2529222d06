//! The hooks: they read the rollout from the host, and put the judgement into its terms.

use std::collections::{BTreeMap, HashMap};

use chrono::DateTime;
use tranche_sdk::{
    Condition, Decision, Gate, Grants, Metadata, Plugin, Point, Problem, Report, Result, Subject, Time, Validate,
    clusters, context, holds, metadata,
    results::{self, ClusterResult},
};

use crate::{
    hash::hash,
    judgement::{Admission, Judgement, Rollout},
    labels::{self, FEWEST_SITES, Label, MOST_LABELS},
    normal,
    settings::{SCHEMA, Settings},
    sites::{self, Circumstances, Site, Standing},
    slices::{SliceId, Slices},
    words::{self, Account},
};

/// A call reads the whole rollout however few sites it is about, so it takes many.
const BATCH_SIZE: u32 = 5000;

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
            return Ok(vec![open_batch(); subjects.len()]);
        }
        let seen = Seen::read()?;
        let (slices, judgement) = (&seen.slices, &seen.judgement);
        if let Some(results) = &judgement.failing {
            holds::hold(&words::failing(results));
        }
        if !seen.are_labels_recorded && context::progress().started {
            results::record_labels(&Vec::from_iter(slices.labels().iter().map(|label| label.key.clone())));
        }
        let (canaries, uid) = (context::canary_batches(), context::cgu::<String>("/metadata/uid")?.unwrap_or_default());
        // The host counts the starts that the stored status does not show yet. Each stored start makes a new key.
        let starts = || seen.sites.iter().filter_map(|site| site.started_at);
        let key = format!("ramp {:08x}", hash(&format!("{uid} {} {:?}", starts().count(), starts().max())));
        // Thousands of sites get a few texts.
        let (mut closed, mut next) = (HashMap::new(), 0);
        let mut decide = |subject: &Subject| {
            // Subjects mostly come in the order of the plan, so the search begins after the last.
            let is_subject = |site: &usize| subject.cluster.as_ref() == Some(&seen.results[*site].name);
            let position = (next..seen.results.len()).chain(0..next).find(is_subject);
            let Some((site, batch)) = position.and_then(|site| Some((site, seen.results[site].batch?))) else {
                return Decision::wait("the plan is being stored");
            };
            next = site + 1;
            match judgement.admission(slices, site) {
                // Every other site waits for a canary, and its refusal would end the rollout.
                _ if batch <= canaries => Decision::allow(),
                Admission::Free => Decision::allow(),
                Admission::Within(limit) => Decision::allow().claim(&key, limit),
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

/// Lets a batch open once the results of the one before are stored.
fn open_batch() -> Decision {
    let progress = context::progress();
    let is_stored = progress.started && progress.outcome.is_none() && progress.in_flight == 0;
    if is_stored { Decision::allow() } else { Decision::wait("the results are being stored") }
}

impl Report for RegressionGuard {
    fn report() -> Result<Vec<Condition>> {
        if !context::progress().started {
            return Ok(vec![]);
        }
        let Seen { sites, slices, released, judgement, .. } = &Seen::read()?;
        let is_full = slices.labels().len() == MOST_LABELS;
        let left_out = if is_full { present_labels(sites, &context::settings()?).1 } else { 0 };
        Ok(Account { sites, slices, released, left_out }.conditions(judgement))
    }
}

/// The rollout as the hub stores it, and the judgement of that.
struct Seen {
    results: Vec<ClusterResult>,
    sites: Vec<Site>,
    slices: Slices,
    released: Vec<SliceId>,
    are_labels_recorded: bool,
    is_sliding: bool,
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

        // Until the host records labels no site has started, so the present ones will do.
        let recorded = results::by_start_label(FEWEST_SITES).map(|groups| labels::shared(groups, &sites, &settings));
        let are_labels_recorded = recorded.is_some();
        let labels = recorded.unwrap_or_else(|| present_labels(&sites, &settings).0);
        let rates = normal::rates(&labels, sites.len(), &results::earlier(), settings.normal_failure_percent / 100.0);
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
        Ok(Seen { results, sites, slices, released, are_labels_recorded, is_sliding, judgement })
    }
}

/// The useful ones of the labels that sites have now, and how many more there are.
fn present_labels(sites: &[Site], settings: &Settings) -> (Vec<Label>, usize) {
    let planned = sites.iter().filter(|site| site.standing != Standing::Unplanned).count();
    labels::useful(labels::shared(results::by_label(FEWEST_SITES), sites, settings), planned)
}

fn broken() -> Result<BTreeMap<String, u64>> {
    let broken: BTreeMap<String, String> = context::cgu("/status/tranche/broken")?.unwrap_or_default();
    let millis = |time: &str| u64::try_from(DateTime::parse_from_rfc3339(time).ok()?.timestamp_millis()).ok();
    Ok(broken.into_iter().filter_map(|(name, since)| Some((name, millis(&since)?))).collect())
}
