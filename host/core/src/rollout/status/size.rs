//! Keeps a CGU within the size that etcd stores, to its very end.
//!
//! Sizes are upper bounds worked out from names and counts, since serialising the status would cost too much.

use itertools::Itertools;
use tranche_api::{
    Name,
    cgu::{Cgu, ObjectId, PrecachingSpec, StartLabel},
};

use super::causes;
use crate::{
    rollout::{
        reason::ValidationError,
        state::{
            State,
            cluster::{SiteStatus, Skip},
            hooks::HookSubject,
            jobs::SharedStages,
        },
    },
    text::{CUT, json_bytes},
};

/// The largest object that etcd takes by default.
const LIMIT: usize = 1_572_864;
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

fn name_bytes<'a>(names: impl IntoIterator<Item = &'a Name>, around: usize) -> usize {
    names.into_iter().map(|name| name.len() + around).sum()
}

fn plan_bytes(state: &State, around: usize) -> usize {
    state.plan().first_of_batches(usize::MAX).map(|(_, bytes)| bytes).sum::<usize>() + state.plan().size() * around
}

/// The most that the CGU needs besides its results.
fn fixed_bytes(cgu: &Cgu, state: &State) -> usize {
    let annotations: usize = cgu.metadata.annotations.iter().map(|(key, value)| key.len() + value.len()).sum();
    // A cluster of the current batch is also listed among the open actions.
    let at_once = |(count, bytes)| 2 * bytes + count * (PROGRESS + LISTED + if state.sliding { STARTED } else { 0 });
    let batch = state.plan().first_of_batches(state.concurrency).map(at_once).max().unwrap_or(0);
    // The start keeps a copy of these.
    let settings =
        if cgu.spec.plugins.is_empty() { 0 } else { 2 * serde_json::json!(cgu.spec.plugins).to_string().len() };
    RESERVE
        + settings
        + annotations
        + name_bytes(&cgu.spec.clusters, LISTED)
        + plan_bytes(state, LISTED)
        + batch
        + job_bytes(cgu, state)
        + steering_bytes(cgu, state)
        + state.start_labels.values().flatten().map(|label| start_label_bytes(state, label)).sum::<usize>()
}

/// What these take in a list.
pub fn listed_bytes<'a>(names: impl IntoIterator<Item = &'a Name>) -> usize {
    name_bytes(names, LISTED)
}

/// What a recorded label takes once every cluster has started.
pub fn start_label_bytes(state: &State, label: &StartLabel) -> usize {
    const ENTRY: usize = r#"{"key":"","values":[],"clusters":""},"#.len();
    ENTRY + label.key.len() + listed_bytes(&label.values) + state.size() * label.width()
}

/// What requests, holds and edits have added.
fn steering_bytes(cgu: &Cgu, state: &State) -> usize {
    const TIMED: usize = r#""":"2026-01-01T00:00:00Z","#.len();
    const REQUEST: usize = r#"{"verb":"unfreeze","name":"","by":"","reason":"","subject":""},"#.len() + 3 * TIMED;
    const POSITION: usize = "10000,".len();
    let requests =
        state.requests.iter().map(|it| REQUEST + it.name.len() + it.by.len() + it.reason.len() + it.subject.len());
    let applied = state.start.as_ref().and_then(|start| Some((start, start.spec.as_ref()?)));
    let (positions, unselected) = applied.map_or((0, 0), |(start, spec)| {
        let named = start.named.len().min(state.size().saturating_sub(start.named.len()) + 1);
        (start.offline.len() + 2 * named, name_bytes(&spec.unselected, LISTED))
    });
    requests.sum::<usize>()
        + name_bytes(state.approvals.iter().flat_map(|(stage, signature)| [stage, signature]), LISTED)
        + name_bytes(state.broken.keys().chain(state.earlier_turns.keys()), TIMED)
        + name_bytes(&cgu.spec.remediation_strategy.canaries, LISTED)
        + positions * POSITION
        + unselected
}

/// Whether these clusters can join the plan.
pub fn has_room_for_clusters(cgu: &Cgu, state: &State, clusters: &[Name]) -> bool {
    let labels: usize = state.start_labels.values().flatten().map(StartLabel::width).sum();
    name_bytes(clusters, LISTED) + name_bytes(clusters, RESULT + labels) <= room(cgu, state)
}

/// The most that pre-caching and the backup need. A cluster stays in their states when it leaves the plan.
fn job_bytes(cgu: &Cgu, state: &State) -> usize {
    let jobs = &state.jobs;
    let sites = |is_on: bool, sites: &SharedStages, around| {
        let to_come =
            state.planned().take_while(|_| is_on && state.start.is_none()).filter(|name| !sites.contains_key(*name));
        sites.name_bytes() + sites.len() * around + name_bytes(to_come, around)
    };
    jobs.spec.as_ref().map_or(0, spec_bytes)
        + sites(cgu.spec.pre_caching, &jobs.precache, JOB)
        + sites(cgu.spec.backup, &jobs.backup, JOB)
        + sites(cgu.spec.backup, &jobs.backup, LISTED)
}

fn spec_bytes(spec: &PrecachingSpec) -> usize {
    serde_json::json!(spec).to_string().len()
}

/// Whether this can take the place of what is now pre-cached.
pub fn has_room_for(cgu: &Cgu, state: &State, spec: &PrecachingSpec) -> bool {
    spec_bytes(spec) <= room(cgu, state) + state.jobs.spec.as_ref().map_or(0, spec_bytes)
}

/// Refuses a rollout that would not fit even with every detail dropped.
pub fn check(cgu: &Cgu, state: &State, selected: &[Name]) -> Result<(), ValidationError> {
    // Clusters with nothing to do are closed all at once, at the start.
    let dropped = state.skipped_as(SiteStatus::Deselected);
    let unplanned = name_bytes(selected.iter().chain(dropped), LISTED) - plan_bytes(state, LISTED);
    let needed =
        fixed_bytes(cgu, state) + name_bytes(selected.iter().chain(state.clusters.ended()), RESULT) + unplanned;
    if needed > LIMIT { Err(ValidationError::TooLarge(needed, LIMIT)) } else { Ok(()) }
}

/// The bytes left over once every selected cluster has its name and state recorded.
pub fn room(cgu: &Cgu, state: &State) -> usize {
    let unplanned = state.clusters.totals().filter(|(it, _)| !it.is_planned);
    let around = |outcome: Option<_>| if outcome.is_some() { RESULT } else { LISTED };
    let unplanned: usize = unplanned.map(|(it, total)| total.name_bytes + total.clusters * around(it.outcome)).sum();
    LIMIT.saturating_sub(fixed_bytes(cgu, state) + plan_bytes(state, RESULT) + unplanned + hook_bytes(state))
}

/// What plugins' states, objects, claims and owed closes take.
fn hook_bytes(state: &State) -> usize {
    let lists =
        state.hooks.iter().map(|(subject, it)| claims_bytes(subject, &it.claims) + name_bytes(&it.owing, LISTED));
    plugin_bytes(state).map(|(_, bytes)| bytes).chain(lists).sum()
}

/// What each state and object takes, after its plugin.
pub fn plugin_bytes(state: &State) -> impl Iterator<Item = (&Name, usize)> {
    let closed =
        state.closed_state.iter().flat_map(|(subject, it)| it.state.iter().map(move |it| (subject, it.0, it.1)));
    let states = state.hooks.states().chain(closed).map(|(subject, by, kept)| (by, state_bytes(subject, by, kept)));
    states.chain(state.objects.keys().map(|id| (&id.plugin, object_bytes(id))))
}

/// What it costs to list a plugin's object.
pub fn object_bytes(ObjectId { cluster, plugin, kind, namespace, name, on_spoke: _ }: &ObjectId) -> usize {
    const ENTRY: usize = r#"{"cluster":"","plugin":"","onSpoke":true,"group":"","kind":"","namespace":"","name":"",
        "owner":"01234567890123456789","attempt":100,"turn":100,"keep":true},"#
        .len();
    ENTRY + name_bytes([cluster, plugin, &kind.group, &kind.kind, namespace, name], 0)
}

/// What it costs to keep a plugin's state for a subject, which then needs an entry of its own.
pub fn state_bytes(subject: &HookSubject, plugin: &str, state: &str) -> usize {
    const ENTRY: usize = r#"{"clusters":[""],"stage":"BeforeEnable","outcome":"cancelled","state":{"":}},"#.len();
    ENTRY + subject.as_deref().map_or(0, str::len) + plugin.len() + json_bytes(state)
}

/// What it costs to keep a subject's claims.
pub fn claims_bytes(subject: &HookSubject, claims: &[Name]) -> usize {
    claims.iter().map(|claim| state_bytes(subject, "", claim)).sum()
}

/// Drops the details of results when they no longer fit, and says so. Causes go first, and names and states always
/// stay.
pub fn trim(cgu: &Cgu, stored: &State, state: &mut State) {
    const AROUND: usize = r#""currentPolicy":{"name":"","status":"NonCompliant"},"#.len();
    const GROUP: usize = r#"{"result":"AlreadyCompliant","reason":"","clusters":[]},"#.len();
    const TIMES: usize = "-86400+86400,".len();
    const TEXT: usize = "ffffffff.ffffffff".len();
    // The totals give a bound that nearly every status is within, without a look at each result.
    let at_most = state.clusters.totals().map(|(category, total)| {
        let is_explained = total.detail_bytes > 0;
        let around = usize::from(category.has_run) * TIMES + usize::from(is_explained) * (3 * AROUND + GROUP);
        let skips = if category.skip.is_some() { GROUP + total.name_bytes + total.clusters * LISTED } else { 0 };
        total.detail_bytes + total.clusters * around + skips
    });
    // A change to a result can add its own digests, and those of the next.
    let texts =
        cgu.status.tranche.texts.len() + state.clusters.changes_since(&stored.clusters).count() * 2 * (TEXT + 1);
    let room = room(cgu, state);
    let left = room.checked_sub(at_most.sum::<usize>() + texts + stored.clusters.ended().len());
    if left.is_some_and(|left| causes::fit(state, left)) {
        return;
    }
    let records = || state.clusters.results().map(|(_, record)| record);
    let details = records().map(|record| {
        let reason = if record.reason.is_empty() { 0 } else { record.reason.len() + AROUND };
        let work = record.work.as_ref().map_or(0, |work| work.name.len() + work.status.len() + AROUND);
        let policy = record.policy.as_ref().map_or(0, |policy| policy.len() + AROUND);
        reason + work + policy + record.ran.map_or(0, |_| TIMES)
    });
    // A cluster that has no result has room for its name among the skipped ones.
    let skips =
        name_bytes(state.clusters.skips().map(|(name, _)| name).filter(|it| state.clusters.has_ended(it)), LISTED);
    let groups = state.clusters.skips().map(|(_, skip)| skip).dedup().unique().map(|skip| skip.reason.len() + GROUP);
    let texts = records().map(|record| record.text).dedup_with_count();
    let texts = texts.map(|(count, text)| text.map_or(0, |_| count + TEXT + "-,".len()));
    let details = details.chain(groups).chain(texts).sum::<usize>() + skips;
    let works: usize = records().flat_map(|record| &record.work).map(|work| work.status.len()).sum();
    causes::trim(state, room.saturating_sub(details));
    if details <= room {
        return;
    }
    let ended = state.clusters.ended().cloned().collect_vec();
    if details - works <= room {
        for name in &ended {
            state.clusters.amend(name, |record| record.work.iter_mut().for_each(|work| work.status = Name::default()));
        }
    } else {
        drop_details(state, &ended, skips <= room);
    }
    state.warn("The details of status.clusters were dropped, to keep this object within etcd's size limit".into());
}

fn drop_details(state: &mut State, ended: &[Name], has_room_for_skips: bool) {
    let cut = |reason: &str| if reason.is_empty() { "" } else { CUT };
    let may_stay = |skip: &Skip| {
        matches!(skip.status, SiteStatus::NotBound | SiteStatus::Skipped | SiteStatus::Deselected)
            || (skip.status != SiteStatus::AlreadyCompliant && has_room_for_skips)
    };
    for name in ended {
        // A cluster that is closing holds its slot by its own start.
        let is_closing = state.hooks.contains_key(&Some(name.clone()));
        state.clusters.amend(name, |record| {
            (record.policy, record.work, record.text) = (None, None, None);
            record.ran = record.ran.filter(|_| is_closing);
            record.reason = cut(&record.reason).into();
            record.skip = record.skip.take().filter(may_stay).map(|it| Skip { reason: cut(&it.reason).into(), ..it });
        });
    }
    for (name, skip) in state.clusters.clone().skips() {
        state.skip(name, skip.status, cut(&skip.reason));
    }
}

#[cfg(test)]
mod tests {
    use tranche_api::{Time, cgu::ClusterGroupUpgradeStatus};

    use super::*;
    use crate::rollout::state::{causes::Observation, cluster::Transition};

    /// The status after so many clusters have timed out, each with the violation that `says` gives it.
    fn timed_out(size: usize, says: impl Fn(usize, &Name) -> String) -> ClusterGroupUpgradeStatus {
        let (cgu, at) = (Cgu::default(), Time::UNIX_EPOCH + chrono::TimeDelta::days(20_000));
        let names = (0..size).map(|number| Name::from(format!("site-{number:05}"))).collect_vec();
        let mut state = State { concurrency: 50, ..State::default() };
        state.clusters.set_plan(vec![names.clone()].into());
        for (number, name) in names.iter().enumerate() {
            let (policy, violation) = (Some(Name::from("p")), Some(says(number, name).into()));
            state.clusters.apply(name, Transition::Admit(at));
            state.clusters.apply(name, Transition::TimeOut { at, policy: policy.clone(), work: None });
            state.clusters.amend(name, |it| it.cause = Some(Observation { policy, violation, available: Some(true) }));
        }
        trim(&cgu, &State::default(), &mut state);
        let status = state.encode(&cgu.status);
        // The API server writes each of these as six bytes.
        assert!(serde_json::json!(status).to_string().replace(['<', '>', '&'], "escape").len() < LIMIT - RESERVE / 2);
        assert_eq!(State::decode(&status).clusters, state.clusters);
        status
    }

    fn causes(status: &ClusterGroupUpgradeStatus) -> Vec<(&str, usize)> {
        status.tranche.causes.iter().map(|it| (it.violation.as_deref().unwrap(), it.clusters.len())).collect()
    }

    #[test]
    fn violations_are_kept_as_they_are_while_they_are_few_and_then_masked() {
        let says = |number, name: &Name| format!("nodes [{name}] not found, after {number} tries");
        assert_eq!(causes(&timed_out(500, says))[7], ("nodes [site-00007] not found, after 7 tries", 1));
        let many = timed_out(3500, says);
        assert_eq!(causes(&many), [("nodes [<site>] not found, after <n> tries", 3500)]);
        assert!(many.tranche.warnings.is_empty());
    }

    #[test]
    fn the_rarest_violations_give_way_and_no_other_detail_does() {
        let own = |number| format!("x{number}y {}", "<&>".repeat(200));
        let status = timed_out(3500, |number, _| if number % 100 == 0 { "common".into() } else { own(number) });
        let causes = causes(&status);
        assert!(causes.contains(&("common", 35)) && causes.iter().any(|(text, sites)| *text == CUT && *sites > 3000));
        assert_eq!(causes.iter().map(|(_, sites)| sites).sum::<usize>(), 3500);
        assert!(status.clusters.iter().all(|it| it.current_policy.is_some()) && status.tranche.warnings.len() == 1);
    }

    #[test]
    fn in_a_rollout_that_nearly_fills_its_object_causes_go_before_the_other_details() {
        let status = timed_out(11_500, |_, _| "common".into());
        assert!(status.tranche.causes.is_empty() && status.clusters.iter().all(|it| it.current_policy.is_some()));
        assert!(timed_out(24_000, |_, _| "common".into()).tranche.causes.is_empty());
    }

    #[test]
    fn the_largest_rollouts_are_as_the_manual_says() {
        for (length, is_listed, most) in
            [(10, false, 26_000), (10, true, 21_000), (30, false, 15_000), (63, false, 8_000)]
        {
            let fits = |size: usize| {
                let names = (0..size).map(|number| Name::from(format!("{number:0>length$}"))).collect_vec();
                let mut state = State { concurrency: 500, ..State::default() };
                state.clusters.set_plan(names.chunks(500).map(<[Name]>::to_vec).collect_vec().into());
                let mut cgu = Cgu::default();
                cgu.spec.clusters.extend(names.iter().filter(|_| is_listed).cloned());
                check(&cgu, &state, &names).is_ok()
            };
            assert_eq!([most, most + 1000].map(fits), [true, false], "names of {length}");
        }
    }

    #[test]
    fn the_reasons_why_clusters_never_started_give_way_before_the_limit() {
        let cgu = Cgu::default();
        let names = (0..3500).map(|number| Name::from(format!("site-{number}"))).collect_vec();
        let mut state = State { concurrency: 50, ..State::default() };
        state.clusters.set_plan(vec![names.clone()].into());
        names.iter().for_each(|name| state.never_starts(name, &format!("{name}: {}", "shut ".repeat(90))));
        trim(&cgu, &State::default(), &mut state);
        let status = state.encode(&cgu.status);
        assert!(serde_json::json!(status).to_string().len() < LIMIT);
        assert_eq!(status.tranche.counts, [("NeverStarted".into(), 3500)].into());
    }

    #[test]
    fn the_names_of_clusters_that_are_not_bound_take_room() {
        let (cgu, mut state) = (Cgu::default(), State::default());
        let before = room(&cgu, &state);
        (0..5000).for_each(|number| state.skip(&format!("{number:0>30}").into(), SiteStatus::NotBound, ""));
        let listed = serde_json::json!(state.encode(&cgu.status).tranche.results[0].clusters).to_string().len();
        assert_eq!(before - room(&cgu, &state), listed - 1);
    }
}
