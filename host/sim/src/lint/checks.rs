//! What validation refuses, and what it lets pass although it will go badly.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{Key, Kind, cgu::Cgu, labels};
use tranche_core::{
    operator::{RolloutStatus, Summary, is_open},
    rollout::Site,
};

use super::{Lint, LintedRollout, Severity};
use crate::{
    builder::{SetupBuilder, names::KnownNames},
    input::Input,
    report::leading_field,
    text::{count, some},
    world::World,
};

/// What a site is taken to need, soaks aside, when neither the user nor `clusterTimeout` says.
const LEAST_TAKES: TimeDelta = TimeDelta::minutes(10);

pub(super) struct Checks<'a> {
    pub input: &'a Input,
    pub builder: &'a SetupBuilder,
    pub world: &'a World,
    pub known: KnownNames,
    /// Whether the user has said how many clusters the selectors find.
    pub is_sized: bool,
    pub takes: Option<TimeDelta>,
    pub lint: Lint,
}

impl Checks<'_> {
    pub fn rollout(&mut self, subject: &LintedRollout) {
        self.names(subject.rollout);
        self.bindings(subject.rollout);
        let Summary { phase, reason, message, warnings, .. } = &subject.summary;
        // It may rest on a policy, a PreCachingConfig or overrides that were not given.
        let is_excused = self.input.live.is_none() && reason == "PrecacheSpecIncomplete";
        self.lint.notes.extend(is_excused.then(|| format!("{}, going by the files alone: {message}", subject.key())));
        let is_refused =
            !is_excused && (matches!(phase, RolloutStatus::Invalid | RolloutStatus::Failed) || reason.is_empty());
        if is_refused {
            // A plugin may well fail for want of the network, or of credentials.
            let severity =
                if reason == "PluginFailed" || reason.is_empty() { Severity::Warning } else { Severity::Error };
            let message = if message.is_empty() { "validation gave no verdict" } else { message };
            self.find(subject, severity, reason, message.into());
        }
        for warning in warnings {
            self.find(subject, Severity::Warning, "Validation", warning.clone());
        }
        self.blockers(subject);
        if !is_refused {
            self.timeout(subject);
        }
    }

    fn warn_at(&mut self, subject: &LintedRollout, field: &str, reason: &str, message: &str) {
        self.lint.findings.push(subject.rollout.finding_at(field, Severity::Warning, reason, message));
    }

    fn find(&mut self, subject: &LintedRollout, severity: Severity, reason: &str, message: String) {
        self.lint.findings.push(subject.rollout.finding(leading_field(&message), severity, reason, &message));
    }

    fn blockers(&mut self, subject: &LintedRollout) {
        let blockers = subject.cgu.spec.blockers(&subject.key().namespace).filter(|key| !key.name.is_empty());
        let missing = some(blockers.filter(|key| !self.world.cgus().contains_key(key)));
        if self.input.live.is_some() && !missing.is_empty() {
            let message = format!("the hub has no {missing}, so this would wait until it does");
            self.warn_at(subject, "spec.blockingCRs", "MissingBlockingCR", &message);
        }
    }

    fn timeout(&mut self, subject: &LintedRollout) {
        let (strategy, status) = (&subject.cgu.spec.remediation_strategy, &subject.cgu.status);
        if !self.is_sized && status.remediation_plan.iter().flatten().any(|site| self.builder.is_invented(site)) {
            let note =
                "timeouts are not checked where a selector's clusters are unknown: give --clusters N, or --from-hub";
            return self.lint.notes.push(note.into());
        }
        let minutes = |time: TimeDelta| time.num_seconds().saturating_add(59) / 60;
        let (each, basis) = match self.takes {
            Some(takes) => (minutes(takes), "as --takes says"),
            None if strategy.cluster_timeout > 0 => (strategy.cluster_timeout, "as clusterTimeout allows"),
            None => (minutes(LEAST_TAKES + self.soaks(&subject.cgu)), "at the least; --takes says otherwise"),
        };
        // A sliding window is one batch, of any size.
        let at_once = status.computed_max_concurrency.max(1) as usize;
        let turns: usize = status.remediation_plan.iter().map(|batch| batch.len().div_ceil(at_once)).sum();
        let needed = each.saturating_mul(turns as i64);
        let need = format!("{} of {each} minutes ({basis})", count(turns, "turn"));
        if strategy.timeout < needed {
            let message = format!(
                "{} minutes are too few for {need}: raise it to {needed}, or raise \
                 maxConcurrency",
                strategy.timeout
            );
            self.warn_at(subject, "spec.remediationStrategy.timeout", "TimeoutTooShort", &message);
        }
        let left = strategy.not_after.map(|end| (end - self.builder.setup.zero).num_minutes());
        if let Some(left) = left.filter(|left| *left < needed) {
            let message = format!("leaves {} minutes for {need}", left.max(0));
            self.warn_at(subject, "spec.remediationStrategy.notAfter", "TimeoutTooShort", &message);
        }
    }

    fn soaks(&self, cgu: &Cgu) -> TimeDelta {
        let policies = policies(cgu).filter_map(|key| self.world.get(Kind::Policy, &key));
        let soaks = policies.filter_map(|policy| policy["metadata"]["annotations"][labels::SOAK_SECONDS].as_str());
        TimeDelta::seconds(soaks.filter_map(|seconds| seconds.parse::<u32>().ok()).map(i64::from).sum())
    }

    /// Two rollouts may take one site at once, unless one of them waits for the other.
    pub fn overlaps(&mut self, subjects: &[LintedRollout]) {
        let now = self.builder.setup.zero;
        let on_hub = self.input.live.iter().flat_map(|live| &live.rollouts);
        let others = on_hub.filter(|(key, cgu)| !Summary::has_ended(cgu) && subjects.iter().all(|it| it.key() != *key));
        let others = others.map(|(_, cgu)| (&**cgu, Summary::of(cgu, now))).collect_vec();
        let all = subjects.iter().map(|it| (&*it.cgu, &it.summary)).chain(others.iter().map(|(cgu, it)| (*cgu, it)));
        let all = all.collect_vec();
        let cgus: BTreeMap<Key, &Cgu> = all.iter().map(|(cgu, _)| (cgu.metadata.key(), *cgu)).collect();
        let takers = all.iter().enumerate().flat_map(|(index, (_, it))| open(it).map(move |site| (&site.name, index)));
        let takers = takers.into_group_map();

        for (index, subject) in subjects.iter().enumerate() {
            let shared = open(&subject.summary).flat_map(|site| takers[&site.name].iter().map(|it| (*it, &site.name)));
            let shared = shared.filter(|(other, _)| *other > index).into_group_map().into_iter().sorted();
            for (other, sites) in shared.map(|(other, sites)| (all[other].1.key(), sites)) {
                if waits_for(subject.key(), &other, &cgus) || waits_for(&other, subject.key(), &cgus) {
                    continue;
                }
                let known = sites.iter().filter(|site| !self.builder.is_invented(site)).collect_vec();
                let what = match known.len() {
                    0 => "selects by the same labels".into(),
                    number => format!("also takes {} ({})", count(number, "site"), some(known)),
                };
                let message = format!("{other} {what}: list one in the other's spec.blockingCRs, or part their sites");
                self.find(subject, Severity::Warning, "SharedSites", message);
            }
        }
    }
}

fn policies(cgu: &Cgu) -> impl Iterator<Item = Key> {
    cgu.status.managed_policies_for_upgrade.iter().map(|it| Key::new(it.namespace.clone(), it.name.clone()))
}

fn open(summary: &Summary) -> impl Iterator<Item = &Site> {
    summary.sites.iter().filter(|site| is_open(site))
}

/// Whether one rollout is blocked by another, through any others.
fn waits_for(blocked: &Key, blocker: &Key, cgus: &BTreeMap<Key, &Cgu>) -> bool {
    let (mut seen, mut queue) = (BTreeSet::new(), vec![blocked.clone()]);
    while let Some(key) = queue.pop() {
        let blockers = cgus.get(&key).into_iter().flat_map(|cgu| cgu.spec.blockers(&key.namespace));
        queue.extend(blockers.filter(|next| seen.insert(next.clone())));
    }
    seen.contains(blocker)
}
