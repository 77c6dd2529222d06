//! The actions that plugins still owe each cluster and the rollout itself, and what they keep for those.
//!
//! This is stored, so that whatever a plugin was asked to start, it is asked to close, also after a restart.

use std::{
    collections::BTreeMap,
    ops::{Deref, DerefMut},
};

use tranche_api::Name;

use crate::hook::{Outcome, Point};

/// What a hook is about: a cluster, or (as `None`) the rollout.
pub type HookSubject = Option<Name>;

/// The subject that a status names so.
pub fn subject_named(cluster: &Name) -> HookSubject {
    Some(cluster.clone()).filter(|name| !name.is_empty())
}

/// The actions that are due for a subject, in the order that it goes through them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::IntoStaticStr)]
pub enum HookStage {
    BeforeEnable,
    Starting,
    /// None: it is queued, or being enforced.
    #[default]
    Idle,
    Applying,
    /// None: a cluster waits for the completion gates, and the rollout for its clusters to close.
    Applied,
    Closing(Outcome),
}

impl HookStage {
    /// The point at which plugins are called for a subject at this stage.
    pub fn point(self, subject: &HookSubject) -> Option<Point> {
        match (subject, self) {
            (_, HookStage::Idle | HookStage::Applied) => None,
            (None, HookStage::Closing(_)) => Some(Point::RolloutEnd),
            (None, _) => Some(Point::RolloutStart),
            (Some(_), HookStage::BeforeEnable) => Some(Point::BeforeEnable),
            (Some(_), HookStage::Starting) => Some(Point::ClusterStart),
            (Some(_), HookStage::Applying) => Some(Point::ClusterApplied),
            (Some(_), HookStage::Closing(_)) => Some(Point::ClusterClose),
        }
    }

    /// Whether this is a close that others wait for. A removed cluster's is not.
    pub fn holds_slot(self) -> bool {
        matches!(self, HookStage::Closing(outcome) if outcome != Outcome::Removed)
    }
}

/// Where one subject is in its actions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct HookProgress {
    pub stage: HookStage,
    /// The plugins that have finished this stage.
    pub done: Vec<Name>,
    /// What each plugin asked to keep.
    pub state: BTreeMap<Name, String>,
    /// The places that it holds under gates' claims.
    pub claims: Vec<Name>,
    /// The plugins that may have acted on it before they stopped acting for real.
    pub owing: Vec<Name>,
}

/// The subjects that have yet to close. A cluster that is idle and has nothing kept is left out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OpenHooks(pub BTreeMap<HookSubject, HookProgress>);

impl OpenHooks {
    pub fn stage(&self, subject: &HookSubject) -> HookStage {
        self.get(subject).map_or(HookStage::Idle, |progress| progress.stage)
    }

    pub fn stage_of(&self, cluster: &Name) -> HookStage {
        self.stage(&Some(cluster.clone()))
    }

    /// Whether a cluster has yet to get the actions that come before enforcement.
    pub fn is_starting(&self, cluster: &Name) -> bool {
        matches!(self.stage_of(cluster), HookStage::BeforeEnable | HookStage::Starting)
    }

    /// Moves a subject to a stage, with the state and claims that it has.
    pub fn enter(&mut self, subject: HookSubject, stage: HookStage) {
        let progress = HookProgress { stage, done: vec![], ..self.remove(&subject).unwrap_or_default() };
        if progress != HookProgress::default() || subject.is_none() {
            self.insert(subject, progress);
        }
    }

    pub fn keep_state(&mut self, subject: &HookSubject, plugin: &Name, state: &str) {
        self.entry(subject.clone()).or_default().state.insert(plugin.clone(), state.into());
    }

    /// Carries what the rollout's gates asked to keep over from a draft that is given up.
    pub fn inherit_gate_state(&mut self, from: &OpenHooks) {
        if let Some(HookProgress { state, .. }) = from.get(&None).filter(|rollout| !rollout.state.is_empty()) {
            self.insert(None, HookProgress { state: state.clone(), ..HookProgress::default() });
        }
    }

    /// Each kept state, after its subject and its plugin.
    pub fn states(&self) -> impl Iterator<Item = (&HookSubject, &Name, &String)> {
        self.iter().flat_map(|(subject, it)| it.state.iter().map(move |(plugin, state)| (subject, plugin, state)))
    }
}

impl Deref for OpenHooks {
    type Target = BTreeMap<HookSubject, HookProgress>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for OpenHooks {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
