//! Keeps the closing actions due that a plugin owes when it stops acting for real: in monitor mode, or once its
//! component is revoked.

use itertools::Itertools;
use tranche_api::Name;

use crate::{
    hook::Point,
    plugin::{CallConfig, DEFAULTS},
    rollout::{context::Context, state::hooks::HookSubject},
    text::some_of,
};

/// Notes which plugins act for real, given the chain. One that has stopped owes a close to every subject that it may
/// have acted on. If it has left the chain it cannot be called, and a warning names those.
pub fn follow(cx: &mut Context) {
    let Some(start) = &cx.state.start else { return };
    let entry = |plugin: &Name| cx.output.chain.iter().find(|entry| entry.name == *plugin);
    let acts = |plugin: &&Name| match entry(plugin).map(|entry| &entry.config) {
        Some(Ok(config)) => !config.monitor && has_closes(config),
        Some(Err(_)) => start.acting.contains(plugin),
        None => false,
    };
    let acting = start.plugins.keys().filter(acts).filter(|it| !DEFAULTS.contains(&it.as_str())).cloned().collect_vec();
    let stopped = start.acting.iter().filter(|plugin| !acting.contains(plugin)).cloned().collect_vec();
    let absent = start.plugins.keys().filter(|plugin| entry(plugin).is_none()).cloned().collect_vec();
    let is_early = |plugin: &&Name| {
        let config = entry(plugin).and_then(|entry| entry.config.as_ref().ok());
        config.is_some_and(|config| config.wants(Point::BeforeEnable)) && !start.acting_early.contains(plugin)
    };
    let early = acting.iter().filter(is_early).cloned().collect_vec();

    for plugin in stopped {
        for subject in touched_by(cx, &plugin) {
            let owing = &mut cx.state.hooks.entry(subject).or_default().owing;
            owing.extend((!owing.contains(&plugin)).then(|| plugin.clone()));
        }
    }
    absent.iter().for_each(|plugin| give_up(cx, plugin));
    if let Some(start) = &mut cx.state.start {
        start.acting = acting;
        start.acting_early.extend(early);
    }
}

fn has_closes(config: &CallConfig) -> bool {
    config.wants(Point::ClusterClose) || config.wants(Point::RolloutEnd)
}

/// The subjects that a plugin may have acted on, and has not closed.
fn touched_by(cx: &Context, plugin: &Name) -> Vec<HookSubject> {
    let state = &*cx.state;
    let acts_on_all = state.start.as_ref().is_some_and(|start| start.acting_early.contains(plugin));
    let is_touched = |subject: &HookSubject| {
        let progress = state.hooks.get(subject);
        match progress.and_then(|progress| progress.stage.point(subject)) {
            Some(point) if point.is_closing() => progress.is_some_and(|progress| !progress.done.contains(plugin)),
            _ if progress.is_some_and(|progress| progress.state.contains_key(plugin)) => true,
            _ => subject.as_ref().is_none_or(|name| {
                state.clusters.is_in_flight(name) || (acts_on_all && state.clusters.is_pending(name))
            }),
        }
    };
    let clusters = state.planned().take_while(|_| !state.phase.has_ended()).cloned().map(Some);
    state.hooks.keys().cloned().chain(clusters).unique().filter(is_touched).collect()
}

fn give_up(cx: &mut Context, plugin: &Name) {
    let mut left = vec![];
    for (subject, progress) in cx.state.hooks.iter_mut().filter(|(_, progress)| progress.owing.contains(plugin)) {
        progress.owing.retain(|owing| owing != plugin);
        left.push(subject.clone().unwrap_or_else(|| "the rollout itself".into()));
    }
    if !left.is_empty() {
        cx.state.warn(format!("Plugin {plugin} is left out, and does not close what it began for {}", some_of(&left)));
    }
}
