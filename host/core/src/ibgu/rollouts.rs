//! The steps of a plan, and their rollouts.

use itertools::Itertools;
use serde_json::json;
use tranche_api::{
    Key, Kind, Name,
    cgu::{Cgu, ClusterGroupUpgradeSpec, DEFAULT_TIMEOUT, Strategy},
    condition::{self, Truth},
    ibgu::{Action, Ibgu, PlanStep},
    labels,
};

use super::{PROGRESSING, WAITING, marks, subject, templates};
use crate::{
    hub::{Address, Hub, Topic},
    rollout::{RESTORED, SUCCEEDED, label_value},
    upkeep::{Situation, Wants, Write},
};

/// How far a step has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    NotBegun,
    InProgress,
    Succeeded,
    Failed,
    /// It is over, and nothing is left to say how it went.
    Ended,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Outcome::NotBegun | Outcome::InProgress => "InProgress",
            Outcome::Succeeded => "Succeeded",
            Outcome::Failed => "Failed",
            Outcome::Ended => "Ended",
        }
    }

    pub fn has_ended(self) -> bool {
        !matches!(self, Outcome::NotBegun | Outcome::InProgress)
    }
}

/// A step of a plan, as the hub shows it.
pub(super) struct Step<'a> {
    pub plan: &'a PlanStep,
    pub key: Key,
    /// Its rollout, unless that is being deleted unfinished or belongs to another.
    pub cgu: Option<&'a Cgu>,
    pub outcome: Outcome,
    /// Whether the stored status has taken its end in, so that its clusters have got their labels.
    pub is_booked: bool,
}

/// The ClusterGroupUpgrade of the step at `index`.
fn rollout_key(ibgu: &Key, index: usize, step: &PlanStep) -> Key {
    let suffix = format!("-{}-{index}", step.actions.iter().map(|action| action.lower()).join("-"));
    let fits = labels::is_subdomain(&format!("{}{suffix}", ibgu.name));
    let base = if fits { ibgu.name.clone() } else { label_value(&ibgu.name) };
    Key::new(ibgu.namespace.clone(), format!("{base}{suffix}"))
}

/// The ManifestWorkReplicaSet of an action.
pub fn template_key(ibgu: &Key, action: Action) -> Key {
    Key::new(ibgu.namespace.clone(), format!("{}-{}", ibgu.name, action.lower()))
}

pub(super) fn survey<'a>(hub: &'a Hub, ibgu: &'a Ibgu) -> Vec<Step<'a>> {
    let steps = ibgu.spec.plan.iter().enumerate().map(|(index, plan)| {
        let key = rollout_key(&ibgu.metadata.key(), index, plan);
        let is_ours = |cgu: &&Cgu| {
            let has_ended = condition::find(&cgu.status.conditions, SUCCEEDED).is_some();
            (has_ended || cgu.metadata.deletion_timestamp.is_none()) && !is_anothers(ibgu, cgu.metadata.owner())
        };
        let cgu = hub.cgus.get(&key).map(|cgu| &**cgu).filter(is_ours);
        let booked = booked(ibgu, index);
        let outcome = match cgu.map(|cgu| condition::find(&cgu.status.conditions, SUCCEEDED)) {
            Some(Some(ending)) if ending.status == Truth::True => Outcome::Succeeded,
            Some(Some(_)) => Outcome::Failed,
            Some(None) => Outcome::InProgress,
            None => booked.unwrap_or(Outcome::NotBegun),
        };
        let is_booked = outcome.has_ended() && booked.is_some_and(|booked| [outcome, Outcome::Ended].contains(&booked));
        Step { plan, key, cgu, outcome, is_booked }
    });
    let mut steps = steps.collect_vec();
    // A plan never goes back to a step that a later one has followed.
    let last = steps.iter().rposition(|step| step.outcome != Outcome::NotBegun).unwrap_or(0);
    for step in steps[..last].iter_mut().filter(|step| step.outcome == Outcome::NotBegun) {
        (step.outcome, step.is_booked) = (Outcome::Ended, true);
    }
    steps
}

/// How the stored status says that a step ended, if it does. TALM's says it only in its condition.
fn booked(ibgu: &Ibgu, index: usize) -> Option<Outcome> {
    let status = &ibgu.status;
    if !status.tranche.steps.is_empty() {
        let name = status.tranche.steps.get(index)?;
        return [Outcome::Succeeded, Outcome::Failed, Outcome::Ended].into_iter().find(|it| it.name() == name);
    }
    let progressing = condition::find(&status.conditions, PROGRESSING)?;
    let has_ended = match progressing.message.strip_prefix(WAITING) {
        Some(rest) => index < rest.split(' ').next()?.parse().ok()?,
        None if progressing.status != Truth::False => false,
        None if status.observed_generation == ibgu.metadata.generation => true,
        // Steps have been appended since. Only `AbortOnFailure` can come twice.
        None => {
            let own = ibgu.spec.plan[index].actions.iter().filter(|action| **action != Action::AbortOnFailure);
            own.cartesian_product(&status.clusters)
                .any(|(action, cluster)| marks::standing(Some(cluster), *action).is_some())
        }
    };
    has_ended.then_some(Outcome::Ended)
}

/// What a deleted IBGU of the same name made is there until the garbage collector gets to it, or for good if it
/// was orphaned. It may hold another seed image, or a success that is not this one's.
fn is_anothers(ibgu: &Ibgu, owner: Option<&Name>) -> bool {
    owner != Some(&ibgu.metadata.uid)
}

impl Step<'_> {
    /// Makes the step's templates, and then its rollout. Returns what holds it up, if a user may have to see to that.
    pub fn see_to(&self, at: Situation, ibgu: &Ibgu, wants: &mut Wants) -> Option<String> {
        let in_the_way = |kind: Kind, key: &Key| Some(format!("{kind} {key} belongs to another object, and must go"));
        if let (None, Some(other)) = (self.cgu, at.hub.cgus.get(&self.key)) {
            let is_going = other.metadata.deletion_timestamp.is_some();
            return in_the_way(Kind::ClusterGroupUpgrade, &self.key).filter(|_| !is_going);
        }
        let kind = Kind::ManifestWorkReplicaSet;
        wants.topics.push(Topic::Served);
        if !at.hub.serves(kind) {
            return Some(format!("the hub does not serve {kind}"));
        }
        let (mut is_ready, mut trouble) = (true, None);
        for &action in &self.plan.actions {
            let key = template_key(&ibgu.metadata.key(), action);
            wants.topics.push(Topic::Object(kind, key.clone()));
            trouble = match at.hub.templates.get(&key) {
                Some(template) if is_anothers(ibgu, template.owner.as_ref()) => in_the_way(kind, &key),
                Some(_) => continue,
                None => templates::make(at, ibgu, action, key, wants),
            }
            .or(trouble);
            is_ready = false;
        }
        if is_ready && self.cgu.is_none() {
            wants.writes.push(self.create(ibgu));
        }
        trouble.or_else(|| at.refusal(wants.addresses())).or_else(|| self.refusal())
    }

    /// Why the next step must not follow this one. Whoever cancels Prep does not mean Upgrade to begin.
    pub fn cancellation(&self) -> Option<String> {
        let name = &self.cgu.filter(|cgu| cgu.spec.cancel)?.metadata.name;
        Some(format!("ClusterGroupUpgrade {name} was cancelled. To go on with the plan, set its spec.cancel to false"))
    }

    /// Why its rollout does not start. The templates are not the cause for long, since they are made again.
    fn refusal(&self) -> Option<String> {
        let failed = self
            .cgu?
            .status
            .conditions
            .iter()
            .find(|condition| crate::operator::is_refusal(condition) || condition.reason == RESTORED)?;
        Some(format!("ClusterGroupUpgrade {} says: {}", self.key.name, failed.message))
    }

    fn create(&self, ibgu: &Ibgu) -> (Address, Write) {
        let PlanStep { actions, rollout_strategy: strategy } = self.plan;
        let mut spec = ClusterGroupUpgradeSpec {
            enable: true,
            cluster_label_selectors: marks::selectors(&ibgu.spec, actions),
            manifest_work_templates: actions.iter().map(|it| template_key(&ibgu.metadata.key(), *it).name).collect(),
            remediation_strategy: Strategy {
                max_concurrency: strategy.max_concurrency,
                timeout: if strategy.timeout == 0 { DEFAULT_TIMEOUT } else { strategy.timeout },
                ..Strategy::default()
            },
            ..ClusterGroupUpgradeSpec::default()
        };
        if actions.contains(&Action::Upgrade) {
            spec.actions.before_enable.add_cluster_annotations.insert(marks::NO_AUTO_IMPORT.into(), "true".into());
            spec.actions.after_completion.changes.remove_cluster_annotations.push(marks::NO_AUTO_IMPORT.into());
        }
        let mut metadata = json!({ "labels": { labels::IBGU: label_value(&ibgu.metadata.name) } });
        if let Some(suffix) = ibgu.metadata.annotation(labels::NAME_SUFFIX) {
            metadata["annotations"] = json!({ labels::NAME_SUFFIX: suffix });
        }
        // A restored plan that has to begin again may have run before, so its first step waits as a restored one does.
        let is_first = ibgu.spec.plan.first().is_some_and(|first| std::ptr::eq(first, self.plan));
        if let Some(restore) = ibgu.metadata.labels.get(labels::RESTORE_NAME).filter(|_| is_first) {
            metadata["labels"][labels::RESTORE_NAME] = json!(restore);
        }
        subject(ibgu).create_cgu(self.key.clone(), metadata, &spec)
    }
}
