//! Has the objects applied that actions ask for, and removed once their subjects have closed.
//!
//! An object is made only once the stored state lists it, and leaves that list only once it is known to be gone. So no
//! crash leaves one behind.

use itertools::Itertools;
use serde_json::Value;
use tranche_api::{
    Kind,
    cgu::{ObjectId, PluginObject},
    owned::Seen,
};

use super::{chain, kept::Shares};
use crate::{
    hook::{Point, WantedObject},
    objects::{self, DesiredObject, MAX_OBJECTS, NOT_OURS, ObjectResult},
    rollout::{
        context::Context,
        objects::owned,
        reason::PluginWait,
        state::{State, hooks::subject_named, phase::Phase},
        status::size,
    },
    spokes::Spokes,
    text::clip,
};

/// Returns whether all these are applied. `shares` is worked out when it is first needed.
pub fn apply(cx: &mut Context, wanted: &[WantedObject], shares: &mut Option<Shares>) -> Result<bool, PluginWait> {
    let each = wanted.iter().map(|object| apply_one(cx, object, shares)).collect_vec();
    each.into_iter().process_results(|each| each.min().unwrap_or(true))
}

fn apply_one(cx: &mut Context, wanted: &WantedObject, shares: &mut Option<Shares>) -> Result<bool, PluginWait> {
    let (id, keep) = (&wanted.id, wanted.keep);
    let object = match cx.state.objects.get(id) {
        // That of an earlier turn goes first.
        Some(listed) if has_closed(cx, cx.state, listed) => return Ok(false),
        Some(listed) => PluginObject { keep, ..listed.clone() },
        None => {
            let (owner, turn) = (objects::owner(&cx.cgu.metadata, id), cx.state.turn(&subject_named(&id.cluster)));
            let object = PluginObject { id: id.clone(), owner, attempt: cx.state.attempt(), turn, keep };
            if !may_list(cx, &object)? {
                return Ok(false);
            }
            let shares = shares.get_or_insert_with(|| Shares::of(cx.cgu, cx.state, &cx.output.chain));
            // Those that wait for their turn must leave room for those that have it.
            let is_queued = !id.cluster.is_empty() && cx.state.clusters.is_pending(&id.cluster);
            shares.take(&id.plugin, size::object_bytes(id), if is_queued { shares.half() } else { 0 })?;
            object
        }
    };
    if cx.state.objects.get(id) != Some(&object) {
        cx.state.objects.insert(id.clone(), object.clone());
    }
    if cx.stored.objects.get(id) != Some(&object) {
        return Ok(false);
    }
    let is_there =
        !id.on_spoke || seen_on_spoke(cx, id).is_some_and(|seen| is_found(seen, |it| objects::is_current(it, &object)));
    match request(cx, DesiredObject { object, manifest: Some(wanted.manifest.clone()) }) {
        Some(ObjectResult::Failing(cause) | ObjectResult::Refused(cause)) => Err(not_applied(id, cause)),
        Some(ObjectResult::Done) if !is_there => {
            Err(PluginWait::Busy(format!("the spoke does not show its {} yet; see the ManifestWork", id.kind)))
        }
        result => Ok(result.is_some()),
    }
}

/// A ManifestWork takes over whatever it finds, so an object on a spoke waits until a view has shown that there is none.
fn may_list(cx: &Context, PluginObject { id, owner, .. }: &PluginObject) -> Result<bool, PluginWait> {
    let first = ObjectId { cluster: id.cluster.clone(), plugin: id.plugin.clone(), ..ObjectId::default() };
    let own =
        cx.state.objects.range(first..).take_while(|(it, _)| (&it.cluster, &it.plugin) == (&id.cluster, &id.plugin));
    if own.count() >= MAX_OBJECTS {
        return Err(not_applied(id, &format!("it has {MAX_OBJECTS} for that subject, which is the most")));
    } else if !id.on_spoke {
        return Ok(true);
    } else if let Some(kind) = [Kind::ManagedClusterView, Kind::ManifestWork].iter().find(|it| !cx.hub.serves(**it)) {
        return Err(not_applied(id, &format!("the hub does not serve {kind}s")));
    }
    match seen_on_spoke(cx, id) {
        None | Some(Seen::Pending) => Ok(false),
        Some(Seen::Absent) => Ok(true),
        Some(seen) if is_found(seen, |it| objects::is_owned_by(it, owner)) => Ok(true),
        Some(Seen::Found(_)) => Err(not_applied(id, NOT_OURS)),
        Some(Seen::Failed(cause)) => Err(not_applied(id, &format!("it cannot be read there: {cause}"))),
    }
}

fn seen_on_spoke<'a>(cx: &Context<'a>, id: &ObjectId) -> Option<&'a Seen> {
    let view = (id.cluster.clone(), Spokes::scope(&id.kind, &id.namespace, &id.name));
    cx.hub.views.get(&owned::owner(&cx.cgu.metadata))?.get(&view)
}

fn is_found(seen: &Seen, holds: impl Fn(&Value) -> bool) -> bool {
    matches!(seen, Seen::Found(json) if serde_json::from_str(json).is_ok_and(|object| holds(&object)))
}

fn not_applied(id: &ObjectId, cause: &str) -> PluginWait {
    PluginWait::Object(objects::describe(id), clip(cause.into(), 512))
}

/// What has come of this, if anything has yet.
fn request<'a>(cx: &mut Context<'a>, desired: DesiredObject) -> Option<&'a ObjectResult> {
    let result = cx.input.answers.objects.get(&desired.object.id).filter(|(about, _)| *about == desired);
    cx.output.objects.insert(desired.object.id.clone(), desired);
    result.map(|(_, result)| result)
}

/// Whether the turn that an object was made for is over.
fn has_closed(cx: &Context, state: &State, object: &PluginObject) -> bool {
    let subject = subject_named(&object.id.cluster);
    let has_ended =
        cx.is_deleted() || state.phase != Phase::Progressing || state.clusters.has_ended(&object.id.cluster);
    (has_ended && !state.hooks.contains_key(&subject))
        || state.phase.is_finished()
        || object.turn != state.turn(&subject)
}

/// Removes the objects of the subjects that have closed. Returns whether none is listed any more.
///
/// One that the API server will not let go is given up, with a warning, since a rollout must be able to end.
pub fn remove_closed(cx: &mut Context) -> bool {
    // Until the close is stored, a restart would deliver the action again, and so make the object again.
    let is_due = |object: &&PluginObject| {
        has_closed(cx, cx.state, object) && (cx.is_deleted() || has_closed(cx, cx.stored, object))
    };
    for object in cx.state.objects.values().filter(is_due).cloned().collect_vec() {
        let id = object.id.clone();
        let result =
            if object.keep { Some(&ObjectResult::Done) } else { request(cx, DesiredObject { object, manifest: None }) };
        match result {
            Some(ObjectResult::Failing(cause)) if cx.is_deleted() || cx.state.phase.has_ended() => {
                let cause = not_applied(&id, &format!("it cannot be removed yet: {cause}"));
                chain::add_wait(&mut cx.waits, &id.plugin, Point::RolloutEnd, &cause, &None);
                continue;
            }
            None | Some(ObjectResult::Failing(_)) => continue,
            Some(ObjectResult::Done) => {}
            Some(ObjectResult::Refused(cause)) => {
                cx.state.warn(format!("{} of plugin {} may be left, since {cause}", objects::describe(&id), id.plugin))
            }
        }
        cx.state.objects.remove(&id);
    }
    cx.state.objects.is_empty()
}
