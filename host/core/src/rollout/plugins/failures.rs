//! Says which plugins were failing when a deadline fell. The waits that told of that go with the clusters.

use std::collections::BTreeSet;

use tranche_api::Name;

use crate::{
    plugin::Unavailable,
    rollout::{context::Context, reason::PluginWait},
};

/// Warns of each plugin that cannot be called, or that has failed for one of these clusters or for the rollout itself.
pub fn note(cx: &mut Context, is_concerned: impl Fn(&Name) -> bool) {
    let unavailable = cx.output.chain.iter().filter_map(|entry| {
        let cause = entry.config.as_ref().err().filter(|cause| **cause != Unavailable::Loading)?;
        Some(PluginWait::Unavailable(cause.clone()).message(&entry.name))
    });
    let failures = cx.input.answers.cached.iter().filter_map(|(query, it)| Some((query, it.reply.as_ref().err()?)));
    let failed =
        failures.filter(|(query, _)| query.cluster.as_ref().is_none_or(&is_concerned)).map(|(query, failure)| {
            format!("{} (at {})", PluginWait::Failed(failure.clone()).message(&query.plugin), query.point.name())
        });
    // Errors that name their clusters all differ, and would push every other warning out.
    for message in unavailable.chain(failed).collect::<BTreeSet<_>>().into_iter().take(3) {
        cx.state.warn(format!("When time ran out: {message}"));
    }
}
