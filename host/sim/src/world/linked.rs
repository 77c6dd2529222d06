//! A top hub and the hubs that are its managed clusters, each a [`World`], on one virtual clock.

mod agent;
mod status;

use std::ops::Range;

use chrono::TimeDelta;
use serde_json::json;
use tranche_api::{Key, Kind, Name, labels, steering::Verb};

use super::{Plugins, Setup, Step, Stop, World, WorldError, key_of};
use agent::Agent;

/// A hub that is a managed cluster of the top hub.
#[derive(Clone, Debug)]
pub struct LinkedHub {
    /// The name of its ManagedCluster. If the top hub has none, it gets one with the label `role: hub`.
    pub name: Name,
    /// Its objects, sites, edits and faults. Its `zero` is the top hub's. With `None`, it is the top hub itself.
    pub setup: Option<Setup>,
    /// When its work agent cannot reach the top hub, which calls it unavailable after the first five minutes of each.
    /// For ever is up to [`TimeDelta::MAX`]. Its own engine and sites go on.
    pub cut_off: Vec<Range<TimeDelta>>,
    /// Until then it lacks Tranche's CRDs, so its work agent can apply none of those kinds.
    pub lacks_tranche_until: TimeDelta,
}

impl LinkedHub {
    /// A hub that has Tranche, and is never cut off.
    pub fn new(name: impl Into<Name>, setup: Setup) -> LinkedHub {
        LinkedHub { name: name.into(), setup: Some(setup), cut_off: vec![], lacks_tranche_until: TimeDelta::MIN }
    }
}

/// What one step of linked hubs did.
#[derive(Clone, Debug, PartialEq)]
pub struct LinkedStep {
    /// The hub whose world or work agent took it; `None` for the top hub's world, and if only time passed.
    pub hub: Option<Name>,
    /// What it did. A work agent's step is [`Step::Fleet`].
    pub step: Step,
}

/// Hubs with OCM's work agent between the top one and each other. Its methods block, as a [`World`]'s do.
///
/// An agent applies a ManifestWork a second after it is written. It reads the objects' status then, and at the next
/// multiple of 10 s after each change. It undoes what others do to those objects at the next multiple of 5 minutes.
pub struct LinkedHubs {
    /// The top hub first.
    worlds: Vec<World>,
    /// When each of them next has something to do, as far as that is known.
    next: Vec<Option<Option<TimeDelta>>>,
    /// Each agent, with the place of its hub among the worlds.
    agents: Vec<(Agent, usize)>,
}

/// Whether a work agent may have to hear of a write of this kind.
pub(super) fn concerns_agent(kind: Kind) -> bool {
    matches!(kind, Kind::HubWork | Kind::ManagedCluster | Kind::Campaign | Kind::Request(Verb::Freeze))
}

impl LinkedHubs {
    /// The hubs shortly before zero. With no `hubs`, this plays just as the top hub's world would.
    pub fn new(mut top: Setup, hubs: Vec<LinkedHub>, plugins: Plugins) -> Result<LinkedHubs, WorldError> {
        let (mut worlds, mut agents) = (vec![], vec![]);
        for LinkedHub { name, setup, cut_off, lacks_tranche_until } in hubs {
            if !top.objects.iter().any(|(kind, it)| *kind == Kind::ManagedCluster && key_of(it).name == name) {
                let labels = json!({ labels::CLUSTER_NAME: name, "role": "hub" });
                top.objects.push((Kind::ManagedCluster, json!({ "metadata": { "name": name, "labels": labels } })));
            }
            top.sites.entry(name.clone()).or_insert_with(|| top.site.clone()).cut_off.extend(cut_off);
            let world =
                setup.map(|setup| World::new(Setup { zero: top.zero, ..setup }, plugins.clone())).transpose()?;
            agents.push((Agent::new(name, lacks_tranche_until), if world.is_some() { worlds.len() + 1 } else { 0 }));
            worlds.extend(world);
        }
        worlds.insert(0, World::new(top, plugins)?);
        worlds.iter_mut().for_each(|world| world.unheard = (!agents.is_empty()).then(Vec::new));
        let mut linked = LinkedHubs { next: vec![None; worlds.len()], worlds, agents };
        // A world that has gone quiet has not moved its clock on.
        linked.advance_to(-super::ENGINE_AGE);
        Ok(linked)
    }

    /// Plays until nothing more can happen, or up to and including `limit`. It can be called again to play on.
    pub fn run(&mut self, limit: TimeDelta) -> Result<Stop, WorldError> {
        loop {
            if let Step::Stopped(stop) = self.step(limit)?.step {
                return Ok(stop);
            }
        }
    }

    /// Plays the next thing on any hub. Between two steps, all the worlds have the same time.
    pub fn step(&mut self, limit: TimeDelta) -> Result<LinkedStep, WorldError> {
        let now = self.now();
        let is_due = |time: Option<TimeDelta>| time.is_some_and(|time| time <= now);
        if let Some(place) = (0..self.worlds.len()).find(|place| is_due(self.next_of(*place))) {
            let step = self.worlds[place].step(now)?;
            self.tell_agents(place);
            let agent = self.agents.iter().find(|(_, own)| place > 0 && *own == place);
            return Ok(LinkedStep { hub: agent.map(|(agent, _)| agent.hub.clone()), step });
        }
        if let Some((agent, place)) = self.agents.iter_mut().find(|(agent, _)| is_due(agent.next_time())) {
            let (hub, place) = (Some(agent.hub.clone()), *place);
            agent.run_next(&mut self.worlds, place);
            for place in [0, place] {
                self.worlds[place].notify_watchers(false);
                self.tell_agents(place);
            }
            return Ok(LinkedStep { hub, step: Step::Fleet });
        }
        let of_agents = self.agents.iter().filter_map(|(agent, _)| agent.next_time());
        let Some(next) = self.next.iter().flatten().flatten().copied().chain(of_agents).min() else {
            return Ok(LinkedStep { hub: None, step: Step::Stopped(Stop::Quiet) });
        };
        self.advance_to(next.min(limit));
        Ok(LinkedStep { hub: None, step: if next > limit { Step::Stopped(Stop::Limit) } else { Step::Other } })
    }

    /// The time since zero.
    pub fn now(&self) -> TimeDelta {
        self.top().now()
    }

    /// The top hub. Its [`World::is_online`] says whether another hub's work agent can reach it.
    pub fn top(&self) -> &World {
        &self.worlds[0]
    }

    /// The same, to [schedule](World::schedule) edits on. Do not step it.
    pub fn top_mut(&mut self) -> &mut World {
        self.next[0] = None;
        &mut self.worlds[0]
    }

    /// The hub of that name.
    pub fn hub(&self, name: &str) -> Option<&World> {
        self.hubs().find(|(hub, _)| *hub == name).map(|(_, world)| world)
    }

    /// The same, to schedule edits on. Do not step it.
    pub fn hub_mut(&mut self, name: &str) -> Option<&mut World> {
        let (_, place) = self.agents.iter().find(|(agent, _)| agent.hub == name)?;
        self.next[*place] = None;
        Some(&mut self.worlds[*place])
    }

    /// The hubs below the top one, in the order that they were given.
    pub fn hubs(&self) -> impl Iterator<Item = (&Name, &World)> {
        self.agents.iter().map(|(agent, place)| (&agent.hub, &self.worlds[*place]))
    }

    /// Every world once, the top hub first.
    pub fn worlds(&self) -> &[World] {
        &self.worlds
    }

    fn advance_to(&mut self, time: TimeDelta) {
        self.worlds.iter_mut().for_each(|world| world.hub.queue.advance_to(time));
    }

    fn next_of(&mut self, place: usize) -> Option<TimeDelta> {
        let World { hub, controller, .. } = &self.worlds[place];
        let next = || match hub.queue.next_time() {
            Some(time) if time <= hub.queue.now() => Some(time),
            later => later.into_iter().chain(controller.next_poll(hub)).min(),
        };
        *self.next[place].get_or_insert_with(next)
    }

    /// Passes on what has been written in a world, which may now have other things to do.
    fn tell_agents(&mut self, place: usize) {
        self.next[place] = None;
        let now = self.now();
        let writes: Vec<(Kind, Key)> = self.worlds[place].unheard.as_mut().map(std::mem::take).unwrap_or_default();
        for (kind, key) in &writes {
            for (agent, own) in &mut self.agents {
                if place == 0 {
                    agent.observe_top(&self.worlds[0], *kind, key);
                }
                if place == *own {
                    agent.observe_own(&self.worlds[place], (*kind, key), now);
                }
            }
        }
    }
}
