//! The plugins that a rollout uses, and how a reconcile queries them.
//!
//! Nothing here calls a plugin. A query goes into the output, the engine makes the call, and a later reconcile that
//! makes the same query finds the answer.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Map, Value};
use tranche_api::{Labels, Name, labels};

use super::{kept, owed};
use crate::{
    answers::{CachedAnswer, Query, QueryInput, Reply},
    hook::Point,
    hub::Topic,
    plugin::{self, CallConfig, Installed, Unavailable, User},
    rollout::{
        context::Context,
        io::ChainEntry,
        reason::{PlanError, PluginWait, ValidationError, Wait},
        state::State,
    },
};

/// The plugins to call at a point, each with why it cannot be called.
pub type Callees = [(Name, Option<Unavailable>)];

/// The longest text of a plugin's that goes into a reason.
pub const MAX_MESSAGE: usize = 256;

/// Adds a wait to a list. Subjects that wait for one plugin at one point for the same cause share a line.
pub fn add_wait(waits: &mut Vec<Wait>, by: &Name, at: Point, cause: &PluginWait, subject: &Option<Name>) {
    let same = waits.iter_mut().rev().find_map(|wait| match wait {
        Wait::Plugin { plugin, point, cause: its, clusters } if (&*plugin, *point, &*its) == (by, at, cause) => {
            Some(clusters)
        }
        _ => None,
    });
    match same {
        Some(clusters) => Arc::make_mut(clusters).extend(subject.clone()),
        None => {
            let clusters = Vec::from_iter(subject.clone()).into();
            waits.push(Wait::Plugin { plugin: by.clone(), point: at, cause: cause.clone(), clusters })
        }
    }
}

/// Lines the plugins up by priority. The start fixes which they are, so that none is shed before it has closed.
pub fn resolve(cx: &mut Context) {
    let (plugins, cgu) = (&cx.hub.plugins, cx.cgu);
    repin(cx);
    let chosen = match &cx.state.start {
        Some(start) => start.plugins.keys().cloned().collect_vec(),
        None => {
            cx.watch(Topic::Plugins);
            let named = cgu.spec.plugins.iter().map(|used| &used.name);
            cx.hub.required_plugins(&cgu.metadata.namespace).chain(named).cloned().sorted().collect()
        }
    };
    let names = plugin::DEFAULTS.map(Name::new_static).into_iter().chain(chosen).unique();
    for name in names.sorted_by_key(|name| plugins.get(name).map_or(0, Installed::priority)) {
        cx.watch(Topic::Plugin(name.clone()));
        let pin = pin_of(cx.state, &name);
        cx.output.topics.extend(pin.map(|_| Topic::Revocations));
        cx.output.pins.extend(pin.map(|pin| (name.clone(), pin.clone())));
        let user = User {
            namespace: Some(&cgu.metadata.namespace),
            overrides: match &cx.state.start {
                Some(start) => start.settings.get(&name),
                None => cgu.spec.plugins.iter().find(|used| used.name == name).map(|used| &used.settings),
            },
            pin,
            has_started: cx.state.start.is_some(),
            keeps_fleet: cx.state.start.as_ref().is_some_and(|start| !start.needs_fleet_grant),
        };
        let (installed, config) = (plugins.get(&name), cx.hub.call_config(&name, user));
        // A plugin that is only being watched holds nothing up, by being absent or by failing on and on.
        let is_out = |installed: &Installed| {
            installed.failing.is_some() || config.as_ref().is_err_and(|cause| *cause != Unavailable::Loading)
        };
        if matches!(config, Err(Unavailable::Revoked { is_waived: true, .. })) {
            cx.state.warn(format!("Plugin {name} has a component that is revoked, and the rollout goes on without it"));
            cx.output.waived.push(name);
        } else if !installed.is_some_and(|installed| installed.is_monitored() && is_out(installed)) {
            cx.output.chain.push(ChainEntry { name, config });
        }
    }
    owed::follow(cx);
}

/// What a running rollout would call a plugin with, if it gave these settings. They are checked as they are before a start.
pub fn config_with(cx: &Context, plugin: &Name, settings: &Map<String, Value>) -> Result<CallConfig, Unavailable> {
    let pin = pin_of(cx.state, plugin);
    let user = User { namespace: Some(&cx.cgu.metadata.namespace), overrides: Some(settings), pin, ..User::default() };
    cx.hub.call_config(plugin, user)
}

/// The digest that a rollout started a plugin with. A built-in one has none.
fn pin_of<'s>(state: &'s State, plugin: &Name) -> Option<&'s Name> {
    state.start.as_ref()?.plugins.get(plugin).filter(|pin| !pin.is_empty())
}

/// Only a digest that the Plugin serves now can be taken, so a rollout cannot choose an older component.
fn repin(cx: &mut Context) {
    let digests = cx.cgu.metadata.annotation(labels::REPIN).unwrap_or_default();
    for (name, pin) in cx.state.start.iter_mut().flat_map(|start| &mut start.plugins) {
        let serving = cx.hub.plugins.get(name).and_then(Installed::pin);
        if let Some(digest) = serving.filter(|digest| digests.split(',').any(|given| given.trim() == *digest)) {
            *pin = digest.clone();
        }
    }
}

/// The digest to keep for each plugin that is not on by default.
pub fn pins(cx: &Context) -> Labels {
    let all = cx.output.chain.iter().map(|entry| &entry.name).chain(&cx.output.waived);
    let chosen = all.filter(|name| !plugin::DEFAULTS.contains(&name.as_str()));
    let pin = |name| cx.hub.plugins.get(name).and_then(Installed::pin).cloned().unwrap_or_default();
    chosen.map(|name| (name.clone(), pin(name))).collect()
}

/// Whether a plugin is loading, or has yet to answer something that this reconcile has asked so far.
pub fn is_awaiting_answers(cx: &Context) -> bool {
    is_loading(cx)
        || !cx.output.repeats.is_empty()
        || cx.output.queries.iter().any(|(query, _)| !cx.input.answers.cached.contains_key(query))
}

pub fn is_loading(cx: &Context) -> bool {
    cx.output.chain.iter().any(|entry| entry.config == Err(Unavailable::Loading))
}

/// Fails unless every plugin can be called.
pub fn require_all(cx: &Context) -> Result<(), PlanError> {
    let absent =
        cx.output.chain.iter().filter_map(|entry| Some((entry.name.clone(), entry.config.as_ref().err()?.clone())));
    let (loading, broken): (Vec<_>, Vec<_>) = absent.partition(|(_, cause)| *cause == Unavailable::Loading);
    if !broken.is_empty() {
        return Err(ValidationError::PluginsUnavailable(broken).into());
    }
    if loading.is_empty() { Ok(()) } else { Err(PlanError::Pending) }
}

/// The plugins to call at a point, in order. One that cannot be called might want to be, so it is among them.
pub fn called_at(cx: &Context, point: Point) -> Vec<(Name, Option<Unavailable>)> {
    let entrys =
        cx.output.chain.iter().filter(|entry| entry.config.as_ref().map_or(true, |config| config.wants(point)));
    let entrys = entrys.filter(|entry| entry.name != plugin::METADATA || has_action_at(cx, point));
    entrys.map(|entry| (entry.name.clone(), entry.config.as_ref().err().cloned())).collect()
}

/// An action that a CGU leaves empty is worth neither a call nor the status write that must come before it.
fn has_action_at(cx: &Context, point: Point) -> bool {
    let actions = &cx.cgu.spec.actions;
    match point {
        Point::BeforeEnable => actions.before_enable != Default::default(),
        Point::ClusterClose => actions.after_completion.changes != Default::default(),
        _ => true,
    }
}

/// Whether a plugin whose answers count is called at a point.
pub fn is_binding_at(cx: &Context, point: Point) -> bool {
    cx.output.chain.iter().flat_map(|entry| &entry.config).any(|config| config.wants(point) && !config.monitor)
}

/// The latest answer to a query, which is put to the plugin if there is none or it is stale.
pub fn put_query<'a>(cx: &mut Context<'a>, query: Query, input: QueryInput) -> Option<&'a CachedAnswer> {
    let answer = cx.input.answers.cached.get(&query);
    cx.output.queries.push((query, input));
    answer
}

/// Puts an action's or a gate's query, with the plugin's state for the subject. An error is why the plugin gives no
/// answer; `None` means that one is on its way.
pub fn consult<'a>(
    cx: &mut Context<'a>,
    query: Query,
    unavailable: &Option<Unavailable>,
) -> Result<Option<(&'a Reply, &'a CachedAnswer)>, PluginWait> {
    match unavailable {
        Some(Unavailable::Loading) => return Ok(None),
        Some(cause) => return Err(PluginWait::Unavailable(cause.clone())),
        None => {}
    }
    let input = kept::input(cx, &query)?;
    let Some(answer) = put_query(cx, query, input) else { return Ok(None) };
    answer.reply.as_ref().map(|reply| Some((reply, answer))).map_err(|failure| PluginWait::Failed(failure.clone()))
}

/// The latest answer about the rollout as a whole.
pub fn query_rollout<'a>(
    cx: &mut Context<'a>,
    plugin: &Name,
    point: Point,
    input: QueryInput,
) -> Option<&'a CachedAnswer> {
    put_query(cx, Query { plugin: plugin.clone(), point, cluster: None, outcome: None }, input)
}
