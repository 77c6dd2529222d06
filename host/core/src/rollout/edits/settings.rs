//! Follows the settings that the spec gives its plugins. A plugin keeps the old ones until it has validated the new.

use itertools::Itertools;
use serde_json::{Map, Value};
use tranche_api::{Name, cgu::PluginUse};

use crate::{
    answers::{QueryInput, Reply},
    hook::{Point, Problem},
    plugin::Unavailable,
    rollout::{context::Context, plugins::chain, reason::problem},
};

pub fn follow(cx: &mut Context, problems: &mut Vec<Problem>, is_pending: &mut bool) {
    let Some(start) = &cx.state.start else { return };
    let is_edited = |used: &&PluginUse| start.settings.get(&used.name).unwrap_or(&Map::new()) != &used.settings;
    let is_in_use = |used: &&PluginUse| cx.output.chain.iter().any(|entry| entry.name == used.name);
    let listed = cx.cgu.spec.plugins.iter().unique_by(|used| &used.name);
    for PluginUse { name, settings } in listed.filter(is_edited).filter(is_in_use).collect_vec() {
        match validate(cx, name, settings) {
            None => *is_pending = true,
            Some(found) if found.is_empty() => {
                if let Some(start) = &mut cx.state.start {
                    start.settings.insert(name.clone(), settings.clone());
                    start.settings.retain(|_, settings| !settings.is_empty());
                }
                // This reconcile has the plugin's answers under the old ones.
                (*is_pending, cx.output.requeue_at) = (true, Some(cx.now));
            }
            Some(found) => problems.extend(found),
        }
    }
}

/// What is wrong with these settings; `None` while the plugin's answer is on its way.
fn validate(cx: &mut Context, plugin: &Name, settings: &Map<String, Value>) -> Option<Vec<Problem>> {
    let fault = |cause: &dyn std::fmt::Display| Some(vec![problem("spec.plugins", format!("plugin {plugin} {cause}"))]);
    let config = match chain::config_with(cx, plugin, settings) {
        Ok(config) => config,
        Err(Unavailable::Loading) => return None,
        Err(cause) => return fault(&cause),
    };
    if !config.wants(Point::Validate) {
        return Some(vec![]);
    }
    let input = QueryInput::Settings(config.settings);
    let answer = chain::query_rollout(cx, plugin, Point::Validate, input.clone()).filter(|it| it.given == input)?;
    match &answer.reply {
        Ok(Reply::Validate(found)) => Some(found.clone()),
        Ok(_) => None,
        Err(failure) => fault(failure),
    }
}
