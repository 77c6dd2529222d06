//! The state that plugins ask to keep, and the room for it.
//!
//! Each plugin that can keep any has an equal share of the status. No state is dropped for lack of room: its subject
//! waits for that plugin until it fits. A subject's state outlasts its close unless it has completed, so that a retry
//! gets it.

use std::collections::HashMap;

use tranche_api::{
    FastHash, Name,
    cgu::{Cgu, ClosedState},
};

use crate::{
    answers::{Query, QueryInput, Reply},
    hook::{GateVerdict, Kept, Outcome, Point},
    rollout::{
        context::Context,
        io::{ChainEntry, Unkept},
        reason::PluginWait,
        state::{
            State,
            hooks::{HookStage, HookSubject},
            phase::Phase,
        },
        status::size,
    },
};

/// The most that a plugin in monitor mode may keep, since that is taken from the others.
const MONITORED_SHARE: usize = 32 << 10;

/// How the room in a status is divided among the plugins.
pub struct Shares {
    /// What each may have.
    share: usize,
    /// What none has.
    free: usize,
    used: HashMap<Name, usize, FastHash>,
    monitored: Vec<Name>,
}

impl Shares {
    pub fn of(cgu: &Cgu, state: &State, chain: &[ChainEntry]) -> Shares {
        let mut used = HashMap::<Name, usize, _>::default();
        size::plugin_bytes(state).for_each(|(plugin, bytes)| *used.entry(plugin.clone()).or_default() += bytes);
        let free = size::room(cgu, state);
        let keepers = chain.iter().filter(|entry| entry.config.as_ref().map_or(true, |config| config.can_keep()));
        let (monitored, keepers): (Vec<_>, Vec<_>) =
            keepers.partition(|it| it.config.as_ref().is_ok_and(|it| it.monitor));
        let monitored: Vec<Name> = monitored.into_iter().map(|entry| entry.name.clone()).collect();
        let shared: usize = used.iter().filter(|(plugin, _)| !monitored.contains(plugin)).map(|(_, bytes)| bytes).sum();
        Shares { share: (free + shared) / keepers.len().max(1), free, used, monitored }
    }

    fn left(&self, plugin: &Name) -> usize {
        let share = if self.monitored.contains(plugin) { MONITORED_SHARE } else { self.share };
        share.saturating_sub(self.used.get(plugin).copied().unwrap_or(0)).min(self.free)
    }

    pub fn half(&self) -> usize {
        self.share / 2
    }

    /// Takes so many bytes of a plugin's share, if that leaves `spare`.
    pub fn take(&mut self, plugin: &Name, bytes: usize, spare: usize) -> Result<(), PluginWait> {
        if bytes > 0 && bytes + spare > self.left(plugin) {
            return Err(no_room(self.share));
        }
        *self.used.entry(plugin.clone()).or_default() += bytes;
        self.free -= bytes;
        Ok(())
    }
}

/// The share moves a little with each result, which is no reason to write the status.
fn no_room(share: usize) -> PluginWait {
    PluginWait::NoRoom(share.next_multiple_of(64 << 10))
}

/// Takes in the state that actions and gates have returned.
pub fn keep_returned(cx: &mut Context) {
    cx.output.unkept.clear();
    if cx.input.answers.states.is_empty() {
        return;
    }
    let mut shares = Shares::of(cx.cgu, cx.state, &cx.output.chain);
    for (query @ Query { plugin, cluster, .. }, kept) in &cx.input.answers.states {
        let state = &*cx.state;
        let has_ended = cluster.as_ref().map_or(state.phase != Phase::Pending, |name| state.clusters.has_ended(name));
        if has_ended && !state.hooks.contains_key(cluster) {
            continue;
        }
        let bytes = |kept: &String| size::state_bytes(cluster, plugin, kept);
        let replaced = open(state, cluster, plugin).or(closed(state, cluster, plugin));
        let more = bytes(kept).saturating_sub(replaced.map_or(0, bytes));
        // Those that wait for their turn must leave room for those that have it, or none could finish.
        let spare = if is_queued(cx, query) { (state.concurrency * bytes(kept)).min(shares.half()) } else { 0 };
        match shares.take(plugin, more, spare) {
            Ok(()) => keep(cx.state, cluster, plugin, kept),
            Err(_) if shares.monitored.contains(plugin) => {
                cx.state.warn(format!(
                    "Plugin {plugin} is in monitor mode, and has no room for the state of some clusters"
                ));
            }
            Err(wait) => {
                let unkept = Unkept { query: query.clone(), state: kept.clone(), wait };
                cx.output.unkept.insert((plugin.clone(), cluster.clone()), unkept);
            }
        }
    }
}

/// Keeps a state in place of the one before, which may be from before the subject last closed.
fn keep(state: &mut State, subject: &HookSubject, plugin: &Name, kept: &str) {
    state.hooks.keep_state(subject, plugin, kept);
    if closed(state, subject, plugin).is_some()
        && let Some(mut others) = state.closed_state.remove(subject)
    {
        others.state.remove(plugin);
        state.closed_state.extend((!others.state.is_empty()).then(|| (subject.clone(), others)));
    }
}

fn is_queued(cx: &Context, query: &Query) -> bool {
    let reply = cx.input.answers.cached.get(query).map(|answer| &answer.reply);
    query.cluster.as_ref().is_some_and(|name| cx.state.clusters.is_pending(name))
        && !matches!(reply, Some(Ok(Reply::Gate(GateVerdict::Allow(_)))))
}

fn open<'s>(state: &'s State, subject: &HookSubject, plugin: &Name) -> Option<&'s String> {
    state.hooks.get(subject)?.state.get(plugin)
}

fn closed<'s>(state: &'s State, subject: &HookSubject, plugin: &Name) -> Option<&'s String> {
    state.closed_state.get(subject)?.state.get(plugin)
}

/// What goes to a plugin with a gate's or an action's query. An error is why it is not asked.
pub fn input(cx: &Context, Query { plugin, point, cluster, .. }: &Query) -> Result<QueryInput, PluginWait> {
    let (state, unkept) = (&*cx.state, &cx.output.unkept);
    let unkept = if unkept.is_empty() { None } else { unkept.get(&(plugin.clone(), cluster.clone())) };
    if !point.is_closing() {
        let kept = open(state, cluster, plugin).or_else(|| closed(state, cluster, plugin));
        return unkept.map_or_else(|| Ok(QueryInput::State(kept.cloned())), |unkept| Err(unkept.wait.clone()));
    }
    // A cluster that recovers closes a second time, and what the state stood for has been undone by then.
    let is_earlier = |closed: &&ClosedState| (closed.attempt, closed.turn) != (state.attempt(), state.turn(cluster));
    let earlier = state.closed_state.get(cluster).filter(is_earlier).and_then(|closed| closed.state.get(plugin));
    let kept = unkept.map(|unkept| &unkept.state).or(open(state, cluster, plugin)).or(earlier).cloned();
    let is_owed = state.hooks.get(cluster).is_some_and(|progress| progress.owing.contains(plugin));
    Ok(if is_owed { QueryInput::OwedClose(kept) } else { QueryInput::State(kept) })
}

/// Takes a subject out of those that have yet to close, and keeps its state if it may get another turn.
pub fn close(cx: &mut Context, subject: &HookSubject) {
    let Some(progress) = cx.state.hooks.remove(subject) else { return };
    let mut state = cx.state.closed_state.remove(subject).map(|closed| closed.state).unwrap_or_default();
    if subject.is_some() && matches!(progress.stage, HookStage::Closing(Outcome::Complete | Outcome::Removed)) {
        return;
    }
    for plugin in cx.output.chain.iter().map(|entry| &entry.name) {
        if cx.output.unkept.remove(&(plugin.clone(), subject.clone())).is_some() {
            cx.state
                .warn(format!("Plugin {plugin} had no room for the state of some clusters, so a retry will lack it"));
        }
    }
    state.extend(progress.state);
    state.retain(|_, kept| !kept.is_empty());
    if !state.is_empty() {
        let (cluster, attempt, turn) =
            (subject.clone().unwrap_or_default(), cx.state.attempt(), cx.state.turn(subject));
        cx.state.closed_state.insert(subject.clone(), ClosedState { cluster, attempt, turn, state });
    }
}

/// A plugin's state for the rollout itself.
pub fn rollout_state<'s>(state: &'s State, plugin: &Name) -> Option<&'s String> {
    open(state, &None, plugin).or_else(|| closed(state, &None, plugin))
}

/// What a call that puts these queries may learn of its plugin's state.
pub fn kept(cgu: &Cgu, state: &State, chain: &[ChainEntry], queries: &[(Query, QueryInput)]) -> Kept {
    let Some(plugin) = queries.first().map(|(query, _)| &query.plugin) else { return Kept::default() };
    let can_keep = |entry: &ChainEntry| entry.name == *plugin && entry.config.as_ref().is_ok_and(|it| it.can_keep());
    let is_inherited = |it: &&HookSubject| closed(state, it, plugin).is_some() && open(state, it, plugin).is_none();
    let is_stateful = queries[0].0.point != Point::Report && chain.iter().any(can_keep);
    Kept {
        rollout: rollout_state(state, plugin).cloned(),
        inherited: queries.iter().map(|(query, _)| &query.cluster).filter(is_inherited).cloned().collect(),
        bytes_left: if is_stateful { Shares::of(cgu, state, chain).left(plugin) } else { 0 },
        released_at: state.plugin_released_at(plugin),
    }
}
