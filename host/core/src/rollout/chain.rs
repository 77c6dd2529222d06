//! The plugins that a rollout uses, and how a step asks them.

use itertools::Itertools;
use serde_json::Map;
use tranche_api::Name;

use super::{Turn, reason::Refusal};
use crate::{
    answers::{Ask, Given, Memo},
    hook::Point,
    hub::Topic,
    plugin::{self, Terms, Unavailable},
};

/// A plugin in a rollout's chain.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// The Plugin's name.
    pub name: Name,
    /// The terms on which it is called, or why it cannot be.
    pub terms: Result<Terms, Unavailable>,
}

/// Why preparation gets no further for now.
pub(super) enum Halt {
    /// A plugin is loading or has yet to answer. That passes in moments, so the status is left as it is.
    Pending,
    Refused(Refusal),
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Halt {
        Halt::Refused(refusal)
    }
}

impl<'a> Turn<'a> {
    /// Lines the plugins up by priority. The start fixes which they are, so that none is shed before it has closed.
    pub(super) fn gather_plugins(&mut self) {
        let (hub, used) = (self.at.hub, &self.at.cgu.spec.plugins);
        let chosen = match &self.state.start {
            Some(start) => start.plugins.keys().cloned().collect_vec(),
            None => used.iter().map(|used| used.name.clone()).sorted().collect(),
        };
        let names = plugin::DEFAULTS.map(Name::new_static).into_iter().chain(chosen).unique();
        let no_overrides = Map::new();
        for name in names.sorted_by_key(|name| hub.plugins.get(name).map_or(0, |installed| installed.priority())) {
            let overrides = used.iter().find(|used| used.name == name).map_or(&no_overrides, |used| &used.settings);
            let terms =
                hub.plugins.get(&name).map_or(Err(Unavailable::Unknown), |installed| installed.terms(overrides));
            self.wants.topics.push(Topic::Plugin(name.clone()));
            self.wants.chain.push(Member { name, terms });
        }
    }

    /// Halts unless every plugin can be called.
    pub(super) fn require_plugins(&self) -> Result<(), Halt> {
        let absent = self.wants.chain.iter().filter_map(|m| Some((m.name.clone(), m.terms.as_ref().err()?.clone())));
        let (loading, broken): (Vec<_>, Vec<_>) = absent.partition(|(_, cause)| *cause == Unavailable::Loading);
        if !broken.is_empty() {
            return Err(Refusal::PluginsUnavailable(broken).into());
        }
        if loading.is_empty() { Ok(()) } else { Err(Halt::Pending) }
    }

    /// The plugins to call at a point, in order. One that cannot be called might want to be, so it is among them.
    pub(super) fn called_at(&self, point: Point) -> Vec<(Name, Option<Unavailable>)> {
        let members = self.wants.chain.iter().filter(|m| m.terms.as_ref().map_or(true, |terms| terms.wants(point)));
        members.map(|member| (member.name.clone(), member.terms.as_ref().err().cloned())).collect()
    }

    /// The latest answer to an ask, which is put to the plugin if there is none or it is stale.
    pub(super) fn ask(&mut self, ask: Ask, given: Given) -> Option<&'a Memo> {
        let memo = self.at.answers.memos.get(&ask);
        self.wants.asks.push((ask, given));
        memo
    }

    /// The same, about the rollout as a whole.
    pub(super) fn ask_about_rollout(&mut self, plugin: &Name, point: Point, given: Given) -> Option<&'a Memo> {
        self.ask(Ask { plugin: plugin.clone(), point, cluster: None, outcome: None }, given)
    }
}
