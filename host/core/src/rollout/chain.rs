//! The plugins that a rollout uses, and how a step asks them.

use itertools::Itertools;
use tranche_api::{Labels, Name, labels};

use super::{
    Turn,
    reason::{Hold, Refusal, Wait},
};
use crate::{
    answers::{CachedAnswer, Query, QueryInput, Reply},
    hook::Point,
    hub::Topic,
    plugin::{self, CallConfig, Installed, Unavailable, User},
};

/// A plugin in a rollout's chain.
#[derive(Clone, Debug, PartialEq)]
pub struct ChainEntry {
    /// The Plugin's name.
    pub name: Name,
    /// The terms on which it is called, or why it cannot be.
    pub config: Result<CallConfig, Unavailable>,
}

/// The plugins to call at a point, each with why it cannot be called.
pub(super) type Callees = [(Name, Option<Unavailable>)];

/// The longest text of a plugin's that goes into a reason.
pub(super) const MAX_WORDS: usize = 256;

/// Adds a hold to a list of waits. Subjects that one plugin holds at one point for the same cause share a line.
pub(super) fn note_hold(waits: &mut Vec<Wait>, by: &Name, at: Point, hold: Hold, subject: &Option<Name>) {
    let same = waits.iter_mut().rev().find_map(|wait| match wait {
        Wait::Plugin { plugin, point, hold: cause, clusters } if (&*plugin, *point, &*cause) == (by, at, &hold) => {
            Some(clusters)
        }
        _ => None,
    });
    match same {
        Some(clusters) => clusters.extend(subject.clone()),
        None => waits.push(Wait::Plugin {
            plugin: by.clone(),
            point: at,
            hold,
            clusters: subject.iter().cloned().collect(),
        }),
    }
}

/// Why planning gets no further for now.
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
        let (plugins, cgu) = (&self.at.hub.plugins, self.at.cgu);
        self.repin();
        let chosen = match &self.state.start {
            Some(start) => start.plugins.keys().cloned().collect_vec(),
            None => {
                self.wants.topics.push(Topic::Plugins);
                let required =
                    plugins.iter().filter(|(_, installed)| installed.is_required_in(&cgu.metadata.namespace));
                required
                    .map(|(name, _)| name)
                    .chain(cgu.spec.plugins.iter().map(|used| &used.name))
                    .cloned()
                    .sorted()
                    .collect()
            }
        };
        let names = plugin::DEFAULTS.map(Name::new_static).into_iter().chain(chosen).unique();
        for name in names.sorted_by_key(|name| plugins.get(name).map_or(0, Installed::priority)) {
            self.wants.topics.push(Topic::Plugin(name.clone()));
            let pin =
                self.state.start.as_ref().and_then(|start| start.plugins.get(&name)).filter(|pin| !pin.is_empty());
            self.wants.pins.extend(pin.map(|pin| (name.clone(), pin.clone())));
            let user = User {
                namespace: Some(&cgu.metadata.namespace),
                overrides: match &self.state.start {
                    Some(start) => start.settings.get(&name),
                    None => cgu.spec.plugins.iter().find(|used| used.name == name).map(|used| &used.settings),
                },
                pin,
                has_started: self.state.start.is_some(),
            };
            let installed = plugins.get(&name);
            let terms = installed.map_or(Err(Unavailable::Unknown), |installed| installed.call_config(user));
            // A plugin that is only being watched holds nothing up, by being absent or by failing on and on.
            let is_out = |installed: &Installed| {
                installed.failing.is_some() || terms.as_ref().is_err_and(|cause| *cause != Unavailable::Loading)
            };
            if !installed.is_some_and(|installed| installed.is_monitored() && is_out(installed)) {
                self.wants.chain.push(ChainEntry { name, config: terms });
            }
        }
    }

    /// Only a digest that the Plugin serves now can be taken, so a rollout cannot choose an older component.
    fn repin(&mut self) {
        let digests = self.at.cgu.metadata.annotation(labels::REPIN).unwrap_or_default();
        for (name, pin) in self.state.start.iter_mut().flat_map(|start| &mut start.plugins) {
            let serving = self.at.hub.plugins.get(name).and_then(Installed::pin);
            if let Some(digest) = serving.filter(|digest| digests.split(',').any(|given| given.trim() == *digest)) {
                *pin = digest.clone();
            }
        }
    }

    /// The digest to keep for each plugin that is not on by default.
    pub(super) fn pins(&self) -> Labels {
        let chosen = self.wants.chain.iter().filter(|member| !plugin::DEFAULTS.contains(&member.name.as_str()));
        let pin = |name| self.at.hub.plugins.get(name).and_then(Installed::pin).cloned().unwrap_or_default();
        chosen.map(|member| (member.name.clone(), pin(&member.name))).collect()
    }

    /// Whether a plugin is loading, or has yet to answer something that this step has asked so far.
    pub(super) fn awaits_plugins(&self) -> bool {
        self.is_loading() || self.wants.queries.iter().any(|(ask, _)| !self.at.answers.cached.contains_key(ask))
    }

    pub(super) fn is_loading(&self) -> bool {
        self.wants.chain.iter().any(|member| member.config == Err(Unavailable::Loading))
    }

    /// Halts unless every plugin can be called.
    pub(super) fn require_plugins(&self) -> Result<(), Halt> {
        let absent = self.wants.chain.iter().filter_map(|m| Some((m.name.clone(), m.config.as_ref().err()?.clone())));
        let (loading, broken): (Vec<_>, Vec<_>) = absent.partition(|(_, cause)| *cause == Unavailable::Loading);
        if !broken.is_empty() {
            return Err(Refusal::PluginsUnavailable(broken).into());
        }
        if loading.is_empty() { Ok(()) } else { Err(Halt::Pending) }
    }

    /// The plugins to call at a point, in order. One that cannot be called might want to be, so it is among them.
    pub(super) fn called_at(&self, point: Point) -> Vec<(Name, Option<Unavailable>)> {
        let members = self.wants.chain.iter().filter(|m| m.config.as_ref().map_or(true, |terms| terms.wants(point)));
        let members = members.filter(|member| member.name != plugin::METADATA || self.has_action_at(point));
        members.map(|member| (member.name.clone(), member.config.as_ref().err().cloned())).collect()
    }

    /// An action that a CGU leaves empty is worth neither a call nor the status write that must come before it.
    fn has_action_at(&self, point: Point) -> bool {
        let actions = &self.at.cgu.spec.actions;
        match point {
            Point::BeforeEnable => actions.before_enable != Default::default(),
            Point::ClusterClose => actions.after_completion.changes != Default::default(),
            _ => true,
        }
    }

    /// Whether a plugin whose answers count is called at a point.
    pub(super) fn is_binding_at(&self, point: Point) -> bool {
        self.wants.chain.iter().flat_map(|member| &member.config).any(|terms| terms.wants(point) && !terms.monitor)
    }

    /// The latest answer to an ask, which is put to the plugin if there is none or it is stale.
    pub(super) fn ask(&mut self, ask: Query, given: QueryInput) -> Option<&'a CachedAnswer> {
        let answer = self.at.answers.cached.get(&ask);
        self.wants.queries.push((ask, given));
        answer
    }

    /// Puts an action's or a gate's ask, with the plugin's state for the subject. An error is why the plugin gives no
    /// answer; `None` means that one is on its way.
    pub(super) fn consult(
        &mut self,
        ask: Query,
        unavailable: &Option<Unavailable>,
    ) -> Result<Option<(&'a Reply, bool)>, Hold> {
        match unavailable {
            Some(Unavailable::Loading) => return Ok(None),
            Some(cause) => return Err(Hold::Unavailable(cause.clone())),
            None => {}
        }
        let state = self.state.open.get(&ask.cluster).and_then(|open| open.state.get(&ask.plugin)).cloned();
        let Some(answer) = self.ask(ask, QueryInput::State(state)) else { return Ok(None) };
        answer.reply.as_ref().map(|reply| Some((reply, answer.fresh))).map_err(|failure| Hold::Failed(failure.clone()))
    }

    /// The latest answer about the rollout as a whole.
    pub(super) fn ask_about_rollout(
        &mut self,
        plugin: &Name,
        point: Point,
        given: QueryInput,
    ) -> Option<&'a CachedAnswer> {
        self.ask(Query { plugin: plugin.clone(), point, cluster: None, outcome: None }, given)
    }
}
