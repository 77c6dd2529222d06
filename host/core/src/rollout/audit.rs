//! Holds each step against the invariants that are cheap to check, before anything that it decided takes effect.
//!
//! The checks share no logic with the decisions. A breach means a fault in Tranche, or a status that someone has
//! edited into a rollout that Tranche would never have planned.

use tranche_api::{Name, owned::Content};

use super::{
    Put, Turn, Write,
    reason::{Breach, Ending},
    state::Phase,
};
use crate::hook::Outcome;

impl Turn<'_> {
    pub(super) fn audit(&self) -> Result<(), Breach> {
        // A rollout that is going, or whose verdict is stored, only withdraws.
        if self.is_deleted() || self.at.stored.phase() >= Phase::Ending {
            return Ok(());
        }
        self.audit_admissions().and(self.audit_enforcement()).and(self.audit_actions()).and(self.audit_success())
    }

    fn audit_admissions(&self) -> Result<(), Breach> {
        let state = &*self.state;
        let Some(admitted) = state.admitted_since(self.at.stored).next() else { return Ok(()) };
        let (in_flight, most) = (state.flight().count(), state.concurrency);
        // A status of someone else's may give no limit.
        if most > 0 && in_flight > most {
            return Err(Breach::Concurrency { in_flight, most });
        }
        let earlier = state.plan.iter().take(state.canary_batches().min(state.batch_index().unwrap_or(0)));
        match self.first_incomplete(earlier.flatten()) {
            Some(canary) => Err(Breach::Canary { canary, started: admitted.clone() }),
            None => Ok(()),
        }
    }

    fn audit_enforcement(&self) -> Result<(), Breach> {
        let puts =
            self.wants.writes.iter().filter_map(|(_, it)| if let Write::Put(put) = it { Some(put) } else { None });
        puts.filter_map(|put| self.unadmitted_in(put)).try_for_each(|name| Err(Breach::Unadmitted(name.clone())))
    }

    /// A cluster that this write would begin to enforce on, though the stored state does not have it in flight.
    fn unadmitted_in<'p>(&self, put: &'p Put) -> Option<&'p Name> {
        let is_unadmitted = |name: &&Name| self.at.stored.position(name).is_none();
        match &put.content {
            Content::Work(_) => Some(&put.key.namespace).filter(is_unadmitted),
            Content::Placement(clusters) | Content::Rule(clusters) => {
                let placement = self.at.hub.owned.get(&(put.content.kind(), put.key.clone()));
                let before = placement.map_or(&[][..], |placement| placement.selected());
                clusters.iter().filter(is_unadmitted).find(|name| !before.contains(name))
            }
            _ => None,
        }
    }

    fn audit_actions(&self) -> Result<(), Breach> {
        let asks = self.wants.queries.iter().take_while(|_| self.at.stored.phase() == Phase::Waiting);
        let mut early = asks.filter(|(ask, _)| ask.point.is_action());
        early.try_for_each(|(ask, _)| Err(Breach::EarlyAction(ask.plugin.clone())))
    }

    fn audit_success(&self) -> Result<(), Breach> {
        let planned = self.state.planned().take_while(|_| self.state.verdict() == Some(Outcome::Complete));
        self.first_incomplete(planned).map_or(Ok(()), |cluster| Err(Breach::FalseSuccess(cluster)))
    }

    fn first_incomplete<'n>(&self, mut clusters: impl Iterator<Item = &'n Name>) -> Option<Name> {
        clusters.find(|name| self.state.outcome(name) != Some(Outcome::Complete)).cloned()
    }

    /// Drops all that the hub has not stored, but for what plugins need to undo their work, and ends the rollout.
    pub(super) fn halt_for(&mut self, breach: Breach) {
        let draft = std::mem::replace(self.state, self.at.stored.clone());
        for (subject, plugin, kept) in draft.plugin_states() {
            self.state.open.entry(subject.clone()).or_default().state.insert(plugin.clone(), kept.clone());
        }
        self.state.retry = self.at.cgu.spec.retry;
        self.gather_plugins();
        self.end_with(Ending::Breach(breach));
        self.wind_up();
    }
}

#[cfg(test)]
mod tests;
