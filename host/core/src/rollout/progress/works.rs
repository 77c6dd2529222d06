//! Tells from a ManifestWork's status whether it is complete, or has failed.

use tranche_api::{
    Key, Name,
    work::{Freshness, Progress, Work},
};

use crate::{
    hook::Outcome,
    rollout::{context::Context, messages, objects::works, reason::Wait, results, timers::Timer},
    text::clip,
};

/// The most that is kept of the Lifecycle Agent's message.
const MAX_MESSAGE: usize = 768;

/// Fails the clusters whose work has failed, and times those whose work may be reporting a stale status. It must run
/// before [`is_complete`] is asked.
pub fn review(cx: &mut Context) {
    let (names, before) = (works::names(cx), std::mem::take(&mut cx.timers.works));
    let mut stale = vec![];
    for (cluster, position) in &cx.dirty.in_flight(cx.state) {
        let Some(name) = names.get(position.step) else { continue };
        match works::find(cx, cluster, name).map(|work| &work.progress) {
            Some(Progress::Failed(message)) => {
                results::fail(
                    cx,
                    cluster,
                    Outcome::Failed,
                    messages::stage_failed(&clip(message.clone(), MAX_MESSAGE)),
                );
            }
            Some(Progress::Reported(freshness @ (Freshness::Unknown | Freshness::Stale))) => {
                let key = Key::new(cluster.clone(), name.clone());
                let since = before.get(&key).map_or(cx.now, |since| cx.now.min(*since));
                if cx.poll(Timer::WorkStatus(since)) && *freshness == Freshness::Stale {
                    stale.push(cluster.clone());
                }
                cx.timers.works.insert(key, since);
                cx.dirty.revisit(cluster);
            }
            None | Some(Progress::Pending | Progress::Reported(Freshness::Current)) => {}
        }
    }
    cx.waits.extend((!stale.is_empty()).then_some(Wait::StaleWork(stale)));
}

/// Whether a cluster has the work of this name, and that is complete. Values whose freshness is unknown count once they
/// have stood for [`Timer::WorkStatus`].
pub fn is_complete(cx: &Context, cluster: &Name, name: &Name) -> bool {
    let since = cx.timers.works.get(&Key::new(cluster.clone(), name.clone()));
    works::find(cx, cluster, name).is_some_and(Work::meets_expectations)
        && since.is_none_or(|since| cx.has_expired(Timer::WorkStatus(*since)))
}
