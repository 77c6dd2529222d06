//! What sending a request, and its answer, mean for a rollout and for the cache.

use tranche_api::{Key, Name, Object, object::Body};
use tranche_core::rollout::{Event, Put, Write};

use super::{
    bodies,
    hooks::has_changes,
    state::{Rollout, SaveResult},
};
use crate::{
    client::{Intent, Operation, Response},
    context::Context,
    io::{ErrorClass, Save, Ticket, Verb},
    queue::Task,
};

/// What was true when a request was sent.
pub(super) struct SentRequest {
    pub rollout: Key,
    /// The CGU may be made again under its name before the answer comes.
    pub uid: Name,
    /// The version of the object that the cache had.
    version: Option<u64>,
}

/// Sends a request, unless it is for a status that the hub has already.
pub(super) fn send(
    cx: &mut Context,
    rollout: &mut Rollout,
    task: Task,
    intent: Intent,
) -> Option<(Ticket, SentRequest)> {
    let (cgu, Intent { address, operation, .. }) = (rollout.cgu.clone(), &intent);
    let verb = match operation {
        Operation::Plain(verb, _) => verb.clone(),
        Operation::Refresh => Verb::Get,
        Operation::Effects { changes, .. } => {
            let changes_nothing = cx.cache.hub.fleet.get(&address.1.name).is_some_and(|it| has_changes(it, changes));
            let must_move_version = changes_nothing && cx.cache.patched.contains(address);
            cx.cache.patched.extend((!changes_nothing).then(|| address.clone()));
            bodies::effects(changes, cx.cache.version(address), must_move_version)
        }
        Operation::Write(write) => bodies::write(&cgu, write),
        Operation::SaveStatus => match rollout.begin_save() {
            status if status != cgu.status => Verb::Save(Save { read: cgu.clone(), status }),
            _ => {
                cx.record(&cgu.metadata, rollout.end_save(SaveResult::Landed(&cgu.status)));
                cx.queue.enqueue_at(task, cx.now);
                return None;
            }
        },
    };
    // Until the patch is known to have landed or failed, its clusters count as enforced.
    if let Operation::Write(Write::Put(Put { content, replaces: Some(_), .. })) = operation
        && address.0.selects_clusters()
    {
        let offered = cx.cache.hub.offered.entry(address.clone()).or_default();
        offered.extend(content.selected().iter().cloned());
        offered.sort();
        offered.dedup();
    }
    if operation.is_create() {
        rollout.requests.creating.insert(address.clone());
    }
    rollout.requests.in_flight += 1;
    let version = cx.cache.version(address);
    let sent = SentRequest { rollout: cgu.metadata.key(), uid: cgu.metadata.uid.clone(), version };
    Some((cx.client.send(&mut cx.out, task, intent, verb), sent))
}

pub(super) fn update_cache(cx: &mut Context, sent: &SentRequest, response: &Response) {
    let Intent { address, operation, .. } = &response.intent;
    match &response.result {
        Ok(_) if !operation.is_read() => {
            cx.cache.hub.offered.remove(address);
            if let Operation::Write(Write::Delete(_, _, uid)) = operation {
                cx.cache.deleting(cx.now, address, uid);
            }
        }
        // A version that the watch has brought since may be of a new object.
        Err((ErrorClass::NotFound, _)) if sent.version.is_some() && cx.cache.version(address) == sent.version => {
            cx.cache.evict(cx.now, address);
        }
        _ => {}
    }
}

pub(super) fn update_rollout(cx: &mut Context, rollout: &mut Rollout, response: &Response) {
    let Response { intent: Intent { address, operation, .. }, result, .. } = response;
    let class = result.as_ref().err().map(|(class, _)| *class);
    let is_done = matches!(class, None | Some(ErrorClass::NotFound));
    let mut events = vec![];
    match (operation, result) {
        (Operation::Refresh, _) if is_done => _ = rollout.requests.stale.remove(address),
        (Operation::Effects { query, call, .. }, _) if is_done => rollout.hooks.effects_applied(query, *call),
        (Operation::SaveStatus, _) => {
            events = rollout.end_save(match result {
                Ok(Some(Object { body: Body::Cgu(cgu), .. })) => SaveResult::Landed(&cgu.status),
                Ok(_) | Err((ErrorClass::Unknown, _)) => SaveResult::Unknown,
                Err(_) => SaveResult::Rejected,
            });
        }
        (Operation::Write(Write::AddFinalizer), Ok(_)) => events.push(Event::created(&rollout.cgu.metadata.name)),
        (Operation::Write(Write::RemoveFinalizer), _) if is_done => events = rollout.last_events(),
        _ => {}
    }
    let requests = &mut rollout.requests;
    requests.in_flight -= 1;
    if class == Some(ErrorClass::Conflict) || (class == Some(ErrorClass::Unknown) && operation.is_create()) {
        requests.stale.insert(address.clone());
    }
    if !requests.stale.contains(address) {
        requests.creating.remove(address);
    }
    match result {
        Ok(_) => _ = requests.refusals.remove(address),
        // A webhook that is down gives a 500. The first cause stays, so that changing words cause no writes.
        Err((class, error))
            if *class == ErrorClass::Refused || (error.code >= Some(500) && cx.client.keeps_failing(address)) =>
        {
            let is_first = !requests.refusals.contains_key(address);
            if is_first || *class == ErrorClass::Refused {
                requests.refusals.insert(address.clone(), (*class, error.message.clone()));
            }
            if is_first && matches!(operation, Operation::SaveStatus) {
                events.push(Event::unsaved(&rollout.cgu.metadata.name, &error.message));
            }
        }
        Err(_) => {}
    }
    cx.record(&rollout.cgu.metadata, events);
}
