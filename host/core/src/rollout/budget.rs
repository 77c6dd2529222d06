//! Keeps a CGU within the size that etcd stores, to its very end.

use itertools::Itertools;
use tranche_api::{
    Name,
    cgu::{Cgu, PrecachingSpec},
};

use super::{SiteStatus, preparation::Sites, reason::Refusal, state::State};

/// The largest object that etcd takes by default.
pub(super) const LIMIT: usize = 1_572_864;
/// Room for all that does not grow with the fleet: conditions, waits, warnings, names and the small spec fields.
const RESERVE: usize = 96 * 1024;

/// Bytes of JSON around a cluster's name in a list.
const LISTED: usize = r#""","#.len();
/// The same in `status.clusters`.
const RESULT: usize = r#"{"name":"","state":"timedout"},"#.len();
/// The same in the current batch's progress, less the result that the cluster does not have yet.
const PROGRESS: usize =
    r#""":{"state":"InProgress","policyIndex":10,"firstCompliantAt":"2026-01-01T00:00:00Z"},"#.len() - RESULT;
/// What a cluster's own start adds to that.
const STARTED: usize = r#""startedAt":"2026-01-01T00:00:00Z","#.len();
/// The same in the states of pre-caching or of the backup.
const JOB: usize = r#""":"UnrecoverableError","#.len();
/// What stands in for a reason that there is no room for.
const CUT: &str = "...";

fn weight<'a>(names: impl IntoIterator<Item = &'a Name>, around: usize) -> usize {
    names.into_iter().map(|name| name.len() + around).sum()
}

fn plan_weight(state: &State, around: usize) -> usize {
    state.plan.name_bytes() + state.plan.size() * around
}

/// The most that the CGU needs besides its results.
fn frame(cgu: &Cgu, state: &State) -> usize {
    let annotations: usize = cgu.metadata.annotations.iter().map(|(key, value)| key.len() + value.len()).sum();
    // A cluster of the current batch is also listed among the open actions.
    let at_once = |batch: &Vec<Name>| {
        let running = &batch[..batch.len().min(state.concurrency)];
        2 * weight(running, 0) + running.len() * (PROGRESS + LISTED + if state.sliding { STARTED } else { 0 })
    };
    let batch = state.plan.iter().map(at_once).max().unwrap_or(0);
    // The start keeps a copy of these.
    let settings =
        if cgu.spec.plugins.is_empty() { 0 } else { 2 * serde_json::json!(cgu.spec.plugins).to_string().len() };
    RESERVE
        + settings
        + annotations
        + weight(&cgu.spec.clusters, LISTED)
        + plan_weight(state, LISTED)
        + batch
        + jobs(cgu, state)
}

/// The most that pre-caching and the backup need. A cluster stays in their states when it leaves the plan.
fn jobs(cgu: &Cgu, state: &State) -> usize {
    let preparation = &state.preparation;
    let sites = |is_on: bool, sites: &Sites, around| {
        let to_come = state.planned().take_while(|_| is_on).filter(|name| !sites.contains_key(*name));
        weight(sites.keys().chain(to_come), around)
    };
    preparation.spec.as_ref().map_or(0, spec_weight)
        + sites(cgu.spec.pre_caching, &preparation.precache, JOB)
        + sites(cgu.spec.backup, &preparation.backup, JOB)
        + sites(cgu.spec.backup, &preparation.backup, LISTED)
}

fn spec_weight(spec: &PrecachingSpec) -> usize {
    serde_json::json!(spec).to_string().len()
}

/// Whether this can take the place of what is now pre-cached.
pub(super) fn has_room_for(cgu: &Cgu, state: &State, spec: &PrecachingSpec) -> bool {
    spec_weight(spec) <= room(cgu, state) + state.preparation.spec.as_ref().map_or(0, spec_weight)
}

/// Refuses a rollout that would not fit even with every detail dropped.
pub(super) fn check(cgu: &Cgu, state: &State, selected: &[Name]) -> Result<(), Refusal> {
    // Clusters with nothing to do are closed all at once, at the start.
    let unplanned = weight(selected, LISTED) - plan_weight(state, LISTED);
    let needed = frame(cgu, state) + weight(selected.iter().chain(state.results.keys()), RESULT) + unplanned;
    if needed > LIMIT { Err(Refusal::TooLarge(needed)) } else { Ok(()) }
}

/// The bytes left over once every planned cluster has its name and state recorded.
pub(super) fn room(cgu: &Cgu, state: &State) -> usize {
    let unended = state.planned().filter(|name| !state.results.contains_key(*name));
    LIMIT.saturating_sub(frame(cgu, state) + weight(state.results.keys().chain(unended), RESULT) + kept(state))
}

/// What plugins' states and claims take.
fn kept(state: &State) -> usize {
    let states = state.plugin_states().map(|(subject, by, kept)| state_weight(subject, by, kept));
    states.chain(state.open.iter().map(|(subject, open)| claims_weight(subject, &open.claims))).sum()
}

/// What it costs to keep a plugin's state for a subject, which then needs an entry of its own.
pub(super) fn state_weight(subject: &Option<Name>, plugin: &str, state: &str) -> usize {
    const ENTRY: usize = r#"{"clusters":[""],"stage":"BeforeEnable","outcome":"cancelled","state":{"":}},"#.len();
    ENTRY + subject.as_deref().map_or(0, str::len) + plugin.len() + serde_json::json!(state).to_string().len()
}

/// What it costs to keep a subject's claims.
pub(super) fn claims_weight(subject: &Option<Name>, claims: &[Name]) -> usize {
    claims.iter().map(|claim| state_weight(subject, "", claim)).sum()
}

/// Drops the details of results when they no longer fit, and says so. Names and states always stay.
pub(super) fn trim(cgu: &Cgu, state: &mut State) {
    const AROUND: usize = r#""currentPolicy":{"name":"","status":"NonCompliant"},"#.len();
    const GROUP: usize = r#"{"result":"AlreadyCompliant","reason":"","clusters":[]},"#.len();
    const TIMES: usize = "-86400+86400,".len();
    const TEXT: usize = "ffffffff.ffffffff".len();
    let details = state.results.values().map(|ended| {
        let reason = if ended.reason.is_empty() { 0 } else { ended.reason.len() + AROUND };
        let work = ended.work.as_ref().map_or(0, |work| work.name.len() + work.status.len() + AROUND);
        reason + work + ended.policy.as_ref().map_or(0, |policy| policy.len() + AROUND) + ended.ran.map_or(0, |_| TIMES)
    });
    // A cluster that has no result has room for its name among the remarks.
    let remarks = weight(state.remarks.keys().filter(|name| state.results.contains_key(*name)), LISTED);
    let groups = state.remarks.values().dedup().unique().map(|(_, reason)| reason.len() + GROUP);
    let texts = state.results.values().map(|ended| ended.text).dedup_with_count();
    let texts = texts.map(|(count, text)| text.map_or(0, |_| count + TEXT + "-,".len()));
    let details = details.chain(groups).chain(texts).sum::<usize>() + remarks;
    // Most statuses would fit even if every cluster were listed twice, which is quick to see.
    let at_most = frame(cgu, state) + weight(state.results.keys(), RESULT) + plan_weight(state, RESULT) + kept(state);
    let room = if details == 0 || details + at_most <= LIMIT { return } else { room(cgu, state) };
    if details <= room {
        return;
    }
    let works: usize = state.results.values().flat_map(|ended| &ended.work).map(|work| work.status.len()).sum();
    state.results.values_mut().flat_map(|ended| &mut ended.work).for_each(|work| work.status = Name::default());
    if details - works > room {
        for (name, ended) in state.results.iter_mut() {
            // A cluster that is closing holds its slot by its own start.
            let ran = ended.ran.filter(|_| state.open.contains_key(&Some(name.clone())));
            (ended.policy, ended.work, ended.ran, ended.text) = (None, None, ran, None);
            if !ended.reason.is_empty() {
                ended.reason = CUT.into();
            }
        }
        let is_roomy = remarks <= room;
        let may_stay =
            |standing| standing == SiteStatus::NotBound || (standing != SiteStatus::AlreadyCompliant && is_roomy);
        let State { remarks, results, .. } = state;
        remarks.retain(|name, (standing, _)| may_stay(*standing) || !results.contains_key(name));
        remarks.values_mut().filter(|(_, reason)| !reason.is_empty()).for_each(|(_, reason)| *reason = CUT.into());
    }
    state.warn("The details of status.clusters were dropped, to keep this object within etcd's size limit".into());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_rollouts_are_as_the_manual_says() {
        for (length, is_listed, most) in
            [(10, false, 26_000), (10, true, 21_000), (30, false, 15_000), (63, false, 8_000)]
        {
            let fits = |size: usize| {
                let names = (0..size).map(|number| Name::from(format!("{number:0>length$}"))).collect_vec();
                let plan = names.chunks(500).map(<[Name]>::to_vec).collect_vec().into();
                let mut cgu = Cgu::default();
                cgu.spec.clusters.extend(names.iter().filter(|_| is_listed).cloned());
                check(&cgu, &State { plan, concurrency: 500, ..State::default() }, &names).is_ok()
            };
            assert_eq!([most, most + 1000].map(fits), [true, false], "names of {length}");
        }
    }

    #[test]
    fn the_reasons_why_clusters_never_started_give_way_before_the_limit() {
        let cgu = Cgu::default();
        let names = (0..3500).map(|number| Name::from(format!("site-{number}"))).collect_vec();
        let mut state = State { plan: vec![names.clone()].into(), concurrency: 50, ..State::default() };
        names.iter().for_each(|name| state.never_starts(name, &format!("{name}: {}", "shut ".repeat(90))));
        trim(&cgu, &mut state);
        let status = state.encode(&cgu.status);
        assert!(serde_json::json!(status).to_string().len() < LIMIT);
        assert_eq!(status.tranche.counts, [("NeverStarted".into(), 3500)].into());
    }
}
