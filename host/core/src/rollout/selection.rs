//! Runs the chain of selectors, and checks what they chose.

use std::collections::HashSet;

use itertools::Itertools;
use tranche_api::Name;

use super::{Turn, chain::Halt, reason::Refusal};
use crate::{
    answers::{QueryInput, Reply},
    hook::{Point, Selection},
    hub::Topic,
    plugin::SELECTOR,
    text::some_of,
};

/// The clusters that a rollout is for.
pub(super) struct Selected {
    /// In rollout order.
    pub clusters: Vec<Name>,
    /// False if the fleet has changed under a selector's answer.
    pub fresh: bool,
}

impl Turn<'_> {
    /// What the selectors choose, whether or not those clusters exist.
    pub(super) fn run_selectors(&mut self) -> Result<Selected, Halt> {
        let mut selected = Selected { clusters: vec![], fresh: true };
        let selectors = self.called_at(Point::Select).into_iter().map(|(plugin, _)| plugin);
        for plugin in selectors.sorted_by_key(|plugin| plugin != SELECTOR) {
            let given = QueryInput::Candidates(selected.clusters.clone());
            let answer = self.ask_about_rollout(&plugin, Point::Select, given.clone());
            let answer = answer.filter(|answer| answer.given == given).ok_or(Halt::Pending)?;
            match &answer.reply {
                Ok(Reply::Select(Ok(selection))) => {
                    self.note_dropped(&plugin, &selected.clusters, selection);
                    selected.clusters = selection.clusters.iter().unique().cloned().collect();
                    selected.fresh &= answer.fresh;
                }
                Ok(Reply::Select(Err(message))) => Err(Refusal::Selector { plugin, message: message.clone() })?,
                Err(failure) => Err(Refusal::PluginFailed { plugin, point: Point::Select, failure: failure.clone() })?,
                Ok(_) => Err(Halt::Pending)?,
            }
        }
        Ok(selected)
    }

    pub(super) fn select(&mut self) -> Result<Selected, Halt> {
        let selected = self.run_selectors()?;
        self.wants.topics.extend(selected.clusters.iter().cloned().map(Topic::Site));

        let strategy = &self.at.cgu.spec.remediation_strategy;
        self.set_concurrency(selected.clusters.len());

        let missing =
            selected.clusters.iter().filter(|name| self.at.hub.fleet.get(name).is_none()).cloned().collect_vec();
        let canaries =
            strategy.canaries.iter().filter(|name| !selected.clusters.contains(name)).unique().cloned().collect_vec();
        if missing.is_empty() && canaries.is_empty() {
            Ok(selected)
        } else if selected.fresh {
            Err(Refusal::Clusters { missing, canaries }.into())
        } else {
            Err(Halt::Pending)
        }
    }

    pub(super) fn set_concurrency(&mut self, selected: usize) {
        let most = usize::try_from(self.at.cgu.spec.remediation_strategy.max_concurrency).ok().filter(|most| *most > 0);
        self.state.concurrency = most.unwrap_or(usize::MAX).min(selected);
    }

    /// No cluster leaves a selection in silence, even if its selector gives no reason.
    fn note_dropped(&mut self, plugin: &Name, candidates: &[Name], selection: &Selection) {
        let kept: HashSet<&Name> = selection.clusters.iter().collect();
        let reasons: std::collections::HashMap<_, _> =
            selection.dropped.iter().map(|(name, why)| (name, why)).collect();
        let dropped = candidates.iter().filter(|name| !kept.contains(name));
        let dropped = dropped.map(|name| reasons.get(name).map_or(name.to_string(), |why| format!("{name} ({why})")));
        let dropped = dropped.collect_vec();
        if !dropped.is_empty() {
            self.state.warn(format!("Plugin {plugin} left clusters out: {}", some_of(&dropped)));
        }
    }
}
