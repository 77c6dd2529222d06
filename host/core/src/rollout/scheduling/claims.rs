//! Counts the places under gates' claims, over all rollouts on the hub.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use tranche_api::{Key, Name};

use super::canaries;
use crate::{
    activity::Activity,
    compliance::Compliance,
    hook::{Claim, Outcome},
    hub::Topic,
    rollout::{context::Context, state::hooks::HookStage, status::size, timers::Timer},
    text::some_of,
};

/// The places that this rollout holds under each claim, and the bytes that its status has left for more.
#[derive(Default)]
pub struct Claims {
    places: BTreeMap<Name, u32>,
    room: usize,
    neighbours: HashMap<Name, Neighbours>,
}

/// The clusters that take a place under a claim, though this rollout holds none for them.
#[derive(Default)]
struct Neighbours {
    /// Those that other rollouts have in flight, whether or not under the claim.
    in_flight: Vec<Name>,
    /// Those that are down, or whose upgrade may still be running.
    out: Vec<Name>,
}

impl Claims {
    pub fn held(cx: &Context) -> Claims {
        let mut places = cx.state.claims();
        // Gates judge by the stored state, so a removed cluster keeps its places until that shows it.
        let removed = cx.state.hooks.iter().filter(|(subject, progress)| {
            progress.stage == HookStage::Closing(Outcome::Removed)
                && subject.as_ref().is_some_and(|name| !cx.stored.clusters.has_ended(name))
        });
        removed.flat_map(|(_, progress)| &progress.claims).for_each(|key| *places.entry(key.clone()).or_default() += 1);
        // A suspended cluster waits for the canaries, so it lends them its places as it does its slot.
        let suspended = canaries::suspended(cx).into_iter().filter_map(|name| cx.state.hooks.get(&Some(name)));
        for key in suspended.flat_map(|progress| &progress.claims) {
            places.entry(key.clone()).and_modify(|held| *held = held.saturating_sub(1));
        }
        Claims { places, room: size::room(cx.cgu, cx.state), neighbours: HashMap::new() }
    }

    /// The keys of the claims that a cluster's gates have made, if each has a place left. Otherwise the plugin whose
    /// claim has none, and a message. Neighbours cost more to count, so that is done only at a cluster's turn.
    pub fn find_places<'w>(
        &mut self,
        cx: &mut Context,
        cluster: &Name,
        wanted: &'w [(Name, Claim)],
        is_its_turn: bool,
    ) -> Result<Vec<Name>, (&'w Name, String)> {
        let (mut keys, nobody) = (vec![], Neighbours::default());
        for (plugin, Claim { key: short, limit, neighbours }) in wanted {
            let (key, this) = (Name::from(format!("{plugin}/{short}")), cx.cgu.metadata.key());
            let Neighbours { in_flight, out } = match neighbours.as_ref().filter(|_| is_its_turn) {
                Some(label) => self.neighbours.entry(key.clone()).or_insert_with(|| Neighbours::find(cx, &key, label)),
                None => &nobody,
            };
            let [in_flight, out] = [in_flight, out].map(|all| all.iter().filter(|it| *it != cluster).collect_vec());
            let others = cx.hub.claims.get(&key).into_iter().flatten().filter(|(holder, _)| **holder != this);
            let elsewhere = others.map(|(_, places)| *places).sum::<u32>().max(in_flight.len() as u32);
            if self.places.get(&key).unwrap_or(&0) + elsewhere + out.len() as u32 >= *limit {
                cx.watch(Topic::Claim(key));
                let mut message = format!("{short} has no place free: its limit is {limit}");
                if !out.is_empty() {
                    message += &format!(", and these are down or may still be upgrading: {}", some_of(&out));
                }
                return Err((plugin, message));
            }
            keys.push(key);
        }
        Ok(keys.into_iter().unique().collect())
    }

    /// Takes a place under each, unless the status has no room for that.
    pub fn take(&mut self, cluster: &Name, keys: &[Name]) -> bool {
        let Some(room) = self.room.checked_sub(size::claims_bytes(&Some(cluster.clone()), keys)) else { return false };
        for key in keys {
            *self.places.entry(key.clone()).or_default() += 1;
            self.neighbours.entry(key.clone()).and_modify(|it| it.out.retain(|name| name != cluster));
        }
        self.room = room;
        true
    }
}

impl Neighbours {
    /// Looks at the clusters with a label, and has the rollout reconciled when one gives its place up.
    fn find(cx: &mut Context, claim: &Name, (label, value): &(Name, Name)) -> Neighbours {
        let (hub, this, mut found) = (cx.hub, cx.cgu.metadata.key(), Neighbours::default());
        for cluster in hub.fleet.labelled(label, Some(value)) {
            let name = &cluster.name;
            let is_in_flight = cx.state.clusters.is_in_flight(name);
            let withdrawn_at = cx.state.clock.canaries_rerun_at.filter(|_| is_in_flight && cx.state.is_suspended(name));
            let holder = cx.state.hooks.get(&Some(name.clone())).filter(|progress| progress.claims.contains(claim));
            if holder.is_some() && withdrawn_at.is_none() {
                continue;
            } else if hub.activities.on(name).any(|(by, activity)| *by != this && *activity == Activity::InFlight) {
                found.in_flight.push(name.clone());
            } else if cluster.is_down
                || withdrawn_at.map_or(is_in_flight, |at| !cx.poll(Timer::WithdrawnUpgrade(at)))
                || hub.activities.on(name).any(|(by, activity)| may_be_upgrading(cx, name, by, activity))
            {
                found.out.push(name.clone());
            } else {
                continue;
            }
            cx.output.topics.extend([Topic::Site(name.clone()), Topic::Activity(name.clone())]);
        }
        found
    }
}

/// Whether a cluster was withdrawn lately, and has not been seen to finish since.
fn may_be_upgrading(cx: &mut Context, cluster: &Name, rollout: &Key, activity: &Activity) -> bool {
    let (Activity::Unfinished { at, policy }, Some(cgu)) = (activity, cx.hub.cgus.get(rollout)) else { return false };
    let names = policy.as_ref().map_or(&cgu.spec.managed_policies[..], std::slice::from_ref);
    let children = cx.hub.children.get(cluster).into_iter().flatten().filter(|child| names.contains(&child.root.name));
    let mut policies = children.filter_map(|child| cx.hub.policy(&child.root));
    let is_unfinished =
        names.is_empty() || policies.any(|it| it.compliance(cluster, cx.now) == Compliance::NonCompliant);
    is_unfinished && !cx.poll(Timer::WithdrawnUpgrade(*at))
}
