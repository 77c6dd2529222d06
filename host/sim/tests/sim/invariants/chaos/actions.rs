//! What users do to whatever the hub holds at that moment, and jumps of the clock. Each is put right after a while.

use std::{collections::BTreeMap, ops::Range};

use chrono::TimeDelta;
use itertools::Itertools;
use proptest::{prelude::*, sample::select};
use tranche_api::Name;
use tranche_core::operator::HubCommand;
use tranche_sim::world::{Action, Step, Stop, World, WorldError};

use super::spec_edits::{SpecEdit, any_spec_edit};
use crate::{invariants::status::in_progress, support::*};

const CLUSTER: Kind = Kind::ManagedCluster;
const IBGU: Kind = Kind::ImageBasedGroupUpgrade;
/// Long after a rollout whose times were taken from a clock that was ahead has timed out.
const LONGEST: TimeDelta = TimeDelta::hours(48);

/// Each number picks one of the objects that there are. Times are in seconds.
#[derive(Clone, Debug)]
pub enum ChaosAction {
    /// An object is deleted, and made again under its name so long after it has gone.
    Remake {
        kind: Kind,
        pick: usize,
        after: i64,
    },
    /// An object is deleted, and it is left to the engine to make it again.
    Delete {
        kind: Kind,
        pick: usize,
    },
    EditSpec {
        pick: usize,
        edit: SpecEdit,
        lasts: i64,
    },
    JumpClock {
        by: i64,
        lasts: i64,
    },
    /// The whole hub is frozen.
    Freeze {
        lasts: i64,
    },
}

pub fn any_action() -> impl Strategy<Value = ChaosAction> {
    let remade = select(&[CGU, CGU, IBGU, CLUSTER, CLUSTER, Kind::Policy, Kind::Placement, Kind::Placement][..]);
    let deleted = select(&[Kind::Placement, Kind::PlacementBinding, Kind::ManagedClusterView][..]);
    let jump = prop_oneof![-600..600_i64, -30_000..0_i64, 10_000..30_000_i64];
    prop_oneof![
        6 => (remade, 0..6_usize, prop_oneof![Just(0), 0..60_i64])
            .prop_map(|(kind, pick, after)| ChaosAction::Remake { kind, pick, after }),
        1 => (deleted, 0..6_usize).prop_map(|(kind, pick)| ChaosAction::Delete { kind, pick }),
        4 => (0..6_usize, any_spec_edit(), 1..300_i64)
            .prop_map(|(pick, edit, lasts)| ChaosAction::EditSpec { pick, edit, lasts }),
        3 => (jump, 1..300_i64).prop_map(|(by, lasts)| ChaosAction::JumpClock { by, lasts }),
        2 => (1..300_i64).prop_map(|lasts| ChaosAction::Freeze { lasts }),
    ]
}

/// What an action did to the hub.
pub enum AppliedChange {
    Remade(Kind, Name),
    Spec(Key, SpecEdit),
    /// The clock jumped by so much, to go wrong or to be put right.
    Clock(TimeDelta),
}

impl AppliedChange {
    pub fn remakes(&self, kind: Kind, name: &str) -> bool {
        matches!(self, AppliedChange::Remade(of, remade) if *of == kind && remade == name)
    }

    pub fn edits(&self, cgu: &Key, fields: &[&str]) -> bool {
        matches!(self, AppliedChange::Spec(key, edit) if key == cgu && edit.is_of(fields))
    }
}

/// Applies the actions, and remembers what came of them.
pub struct Injector {
    /// Those that are still to come, the last first.
    actions: Vec<(i64, ChaosAction)>,
    /// The manifests that users wrote.
    manifests: Vec<(Kind, Value)>,
    /// The objects that have been deleted and have yet to go, each with its uid, its manifest and its delay.
    going: BTreeMap<(Kind, Key), (Value, Value, i64)>,
    /// Each rollout as it was before its first edit.
    unedited: BTreeMap<Key, Value>,
    /// Each with the time for which it lasted.
    changes: Vec<(Range<TimeDelta>, AppliedChange)>,
    pub covered: Vec<String>,
}

impl Injector {
    pub fn new(actions: &[(i64, ChaosAction)], manifests: Vec<(Kind, Value)>) -> Injector {
        let actions = actions.iter().sorted_by_key(|(at, _)| -at).cloned().collect();
        let (going, unedited, changes, covered) = Default::default();
        Injector { actions, manifests, going, unedited, changes, covered }
    }

    /// The changes that lasted into this time.
    pub fn during(&self, time: Range<TimeDelta>) -> impl Iterator<Item = &AppliedChange> {
        let overlaps = move |lasted: &Range<TimeDelta>| lasted.start <= time.end && time.start <= lasted.end;
        self.changes.iter().filter(move |(lasted, _)| overlaps(lasted)).map(|(_, change)| change)
    }

    pub fn changes(&self) -> impl Iterator<Item = &AppliedChange> {
        self.changes.iter().map(|(_, change)| change)
    }

    pub fn step(&mut self, world: &mut World) -> Result<Step, WorldError> {
        let next = self.actions.last().map(|(at, _)| TimeDelta::seconds(*at));
        let mut step = world.step(next.unwrap_or(LONGEST))?;
        if let (Step::Stopped(Stop::Quiet | Stop::Limit), Some(at)) = (&step, next) {
            let (_, action) = self.actions.pop().unwrap();
            self.apply(world, at, action);
            step = Step::Other;
        }
        let is_there = |(kind, key): &(Kind, Key), uid: &Value| {
            world.get(*kind, key).is_some_and(|it| it["metadata"]["uid"] == *uid)
        };
        let gone = self.going.extract_if(.., |address, (uid, ..)| !is_there(address, uid)).collect_vec();
        for ((kind, _), (_, manifest, after)) in gone {
            world.schedule(world.now() + TimeDelta::seconds(after), Edit::Create(kind, manifest));
            self.covered.push(format!("{kind} is made again"));
        }
        Ok(step)
    }

    fn apply(&mut self, world: &mut World, at: TimeDelta, action: ChaosAction) {
        let is_rolling = world.cgus().values().any(|cgu| in_progress(cgu).next().is_some());
        let (now, undo, situation) = match action {
            ChaosAction::Delete { kind, pick } => {
                choose(world, kind, pick).into_iter().for_each(|(key, _)| world.schedule(at, Edit::Delete(kind, key)));
                return;
            }
            ChaosAction::Remake { kind, pick, after } => return self.remake(world, at, kind, pick, after),
            ChaosAction::EditSpec { pick, edit, lasts } => {
                let Some((key, object)) = choose(world, CGU, pick) else { return };
                let undo = edit.back_to(self.unedited.entry(key.clone()).or_insert(object));
                self.changes.push((at..at + TimeDelta::seconds(lasts), AppliedChange::Spec(key.clone(), edit.clone())));
                let [now, undo] = [edit, undo].map(|edit| Edit::Patch(CGU, key.clone(), edit.patch()));
                (now, (lasts, undo), "a spec is edited")
            }
            ChaosAction::JumpClock { by, lasts } => {
                let by = TimeDelta::seconds(by);
                let back_at = at + TimeDelta::seconds(lasts);
                self.changes
                    .extend([(at..at, AppliedChange::Clock(by)), (back_at..back_at, AppliedChange::Clock(-by))]);
                let situation = if by < TimeDelta::zero() { "the clock jumps back" } else { "the clock jumps forward" };
                (Edit::JumpClock(by), (lasts, Edit::JumpClock(-by)), situation)
            }
            ChaosAction::Freeze { lasts } => {
                let commands =
                    [HubCommand::Freeze { selector: None, until: None }, HubCommand::Unfreeze { selector: None }];
                let [now, undo] = commands.map(|command| Edit::Steer(Action::Hub(command).into()));
                (now, (lasts, undo), "the hub is frozen")
            }
        };
        world.schedule(at, now);
        world.schedule(at + TimeDelta::seconds(undo.0), undo.1);
        self.covered.extend(is_rolling.then(|| format!("{situation} in mid-rollout")));
    }

    fn remake(&mut self, world: &mut World, at: TimeDelta, kind: Kind, pick: usize, after: i64) {
        let Some((key, object)) = choose(world, kind, pick) else { return };
        let written = self.manifests.iter().find(|(of, it)| *of == kind && it["metadata"]["name"] == key.name.as_str());
        // A Placement is put back at once, since with the clusters that it had earlier the user would be enforcing.
        let again = match written {
            Some((_, manifest)) => Some((manifest.clone(), after)),
            None => (kind == Kind::Placement).then(|| (object.clone(), 0)),
        };
        let uid = object["metadata"]["uid"].clone();
        self.going.extend(again.map(|(manifest, after)| ((kind, key.clone()), (uid, manifest, after))));
        self.changes.push((at..at + TimeDelta::seconds(after), AppliedChange::Remade(kind, key.name.clone())));
        world.schedule(at, Edit::Delete(kind, key));
    }
}

/// One of the objects of a kind; of policies, a root.
fn choose(world: &World, kind: Kind, pick: usize) -> Option<(Key, Value)> {
    let all = world.list(kind).filter(|it| kind != Kind::Policy || it["metadata"]["namespace"] == "policies");
    let all = all.collect_vec();
    let object = all[pick.checked_rem(all.len())?];
    let field = |name| object["metadata"][name].as_str().unwrap_or_default();
    Some((Key::new(field("namespace"), field("name")), object.clone()))
}
