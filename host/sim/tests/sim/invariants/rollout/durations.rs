//! No site starts without the time that completed sites needed, and none is refused its turn while there is that time.
//!
//! The checker sees a start and an end only as they are stored, so it knows that time between two bounds.

use super::*;

#[derive(Default)]
pub(super) struct Durations {
    /// The longest that a completed site may have taken, in this attempt or an earlier one.
    at_most: Option<TimeDelta>,
    /// What each site that completed undisturbed has surely taken.
    at_least: BTreeMap<Name, TimeDelta>,
    /// When each site completed its present turn.
    pub completed_at: BTreeMap<Name, TimeDelta>,
    /// The time that each site was due when it started.
    due: BTreeMap<Name, TimeDelta>,
}

impl Durations {
    /// What a retry inherits.
    pub fn left(&self) -> Durations {
        Durations { at_most: self.at_most, ..Durations::default() }
    }

    /// The time that a site in a batch was due when it started, unless the rollout's own runs out.
    pub fn due(&self, site: &Name) -> TimeDelta {
        self.due.get(site).copied().unwrap_or_default()
    }
}

fn with_margin(needed: TimeDelta) -> TimeDelta {
    needed * 5 / 4
}

impl RolloutChecker<'_> {
    /// Takes in a write of the engine's, before its starts.
    pub(super) fn read_durations(&mut self, world: &World, history: &History, cgu: &Cgu) -> CheckResult {
        let groups = cgu.status.tranche.actions.iter().filter(|it| it.stage == "Closing" && it.outcome == "complete");
        let closing = groups.flat_map(|group| &group.clusters).collect_vec();
        let is_complete = |site: &Name| closing.contains(&site) || result(cgu, site) == Some("complete");
        let timeout = self.timeout();
        let durations = &mut self.durations;
        durations.completed_at.retain(|site, _| is_complete(site));
        durations.at_least.retain(|site, _| is_complete(site));
        for (site, started) in self.started.iter().filter(|(site, _)| is_complete(site)) {
            if !durations.completed_at.contains_key(site) {
                durations.completed_at.insert(site.clone(), world.now());
                let took = world.now() - *started;
                let is_late = world.now() <= history.delays.end(Late::Deadline, cgu);
                durations.at_most = durations.at_most.max(Some(took + history.lag() + ROUNDING));
                let is_exact =
                    !is_late && !self.case.has_outages(site) && !self.reruns.suspended_for.contains_key(site);
                // One that took longer than the whole timeout says nothing of the others.
                let counts = took + history.lag() + ROUNDING <= timeout;
                durations.at_least.extend((is_exact && counts).then(|| (site.clone(), took - history.lag() - PROMPT)));
            }
        }
        let least = TimeDelta::seconds(cgu.status.tranche.clock.least_seconds);
        let most = durations.at_most.map(with_margin).unwrap_or_default();
        ensure!(least <= most, "4: {} gives each site {least}, though {most} would do", self.key.name);
        Ok(())
    }

    pub(super) fn check_has_time(&mut self, history: &History, now: TimeDelta, site: &Name) -> CheckResult {
        let needed = self.durations.at_least.values().copied().max().unwrap_or_default();
        let left = self.time_left(self.stored(), now) + history.lag() + ROUNDING;
        ensure!(needed <= left, "time: {} started {site} with {left} left, though {needed} is needed", self.key.name);
        self.durations.due.insert(site.clone(), with_margin(needed));
        Ok(())
    }

    /// Whether less may be left than completed sites needed.
    pub(super) fn may_lack_time(&self, cgu: &Cgu, now: TimeDelta) -> bool {
        self.durations.at_most.is_some_and(|needed| self.time_left(cgu, now) < needed + ROUNDING)
    }

    /// The time until its timeout by the stored clock, or until `notAfter`.
    pub(super) fn time_left(&self, cgu: &Cgu, now: TimeDelta) -> TimeDelta {
        let clock = &cgu.status.tranche.clock;
        let end = started_at(cgu).unwrap_or(now) + self.timeout() + TimeDelta::seconds(clock.stopped_seconds);
        not_after(cgu).into_iter().map(|end| end - now).fold(end - clock.stopped_at.map_or(now, since_start), Ord::min)
    }
}
