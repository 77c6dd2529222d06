//! The operators' requests among the input, as they apply to rollouts that are played from their start.

use chrono::TimeDelta;
use itertools::Itertools;
use serde::Deserialize;
use tranche_api::{
    Key, Kind, Name, Time,
    steering::{RequestSpec, Verb},
};

use super::SetupBuilder;
use crate::{
    input::{Input, InputError, Manifest},
    world::Edit,
};

impl SetupBuilder {
    /// Adds the requests that still stand. A lint only reads them, since it is about the manifests.
    pub(super) fn add_requests(&mut self, input: &Input, is_lint: bool) -> Result<(), InputError> {
        let mut all = vec![];
        for verb in Verb::ALL {
            for manifest in input.all(Kind::Request(verb)) {
                all.push((verb, manifest, manifest.place.key("spec").parse::<RequestSpec>(&manifest.value["spec"])?));
            }
        }
        // The CRD says this in a rule, which the check against its schema does not read.
        for (_, manifest, spec) in all.iter().filter(|(verb, ..)| !verb.is_hub_wide()) {
            let fault = match (spec.rollout.is_empty(), spec.campaign.is_empty()) {
                (true, true) => "missing: name a rollout, or a campaign in spec.campaign",
                (false, false) => "stands beside spec.campaign: name either a rollout or a campaign",
                _ => continue,
            };
            return Err(manifest.place.key("spec").key("rollout").error(fault));
        }
        if is_lint {
            return Ok(());
        }
        let attempt_of = |manifest: &Manifest, spec: &RequestSpec| {
            (
                manifest.key.namespace.clone(),
                spec.rollout.clone(),
                spec.campaign.clone(),
                spec.uid.clone(),
                spec.attempt,
            )
        };
        let retried = all.iter().filter(|(verb, ..)| *verb == Verb::Retry);
        let retried = retried.map(|(_, manifest, spec)| attempt_of(manifest, spec)).collect_vec();
        let (mut played, mut spent) = (vec![], vec![]);
        for (verb, manifest, spec) in &all {
            let (kind, mut manifest) = (Kind::Request(*verb), (*manifest).clone());
            let name = format!("{kind} {}", manifest.key);
            let campaign = Key::new(manifest.key.namespace.clone(), spec.campaign.clone());
            let running = input.live.as_ref().and_then(|live| live.campaigns.get(&campaign));
            let (uid, attempt) = match running {
                Some(running) => (Some(running.uid.clone()), running.status.attempt()),
                None => saved_attempt(input, &manifest.key.namespace, &spec.rollout),
            };
            let ends_with_attempt = matches!(verb, Verb::Cancel | Verb::Skip);
            let is_for_attempt = ends_with_attempt && uid.is_none_or(|uid| uid == spec.uid);
            // A retry of a campaign that has not ended begins no other attempt.
            let is_retried = spec.campaign.is_empty() && retried.contains(&attempt_of(&manifest, spec));
            let is_over = spec.attempt < attempt || is_retried;
            if matches!(verb, Verb::Retry | Verb::Approve) || (is_for_attempt && is_over) {
                spent.push(name);
                continue;
            }
            if is_for_attempt {
                let attempt = if running.is_some() { attempt } else { 1 };
                (manifest.value["spec"]["uid"], manifest.value["spec"]["attempt"]) = ("".into(), attempt.into());
            }
            self.add(kind, manifest);
            played.push(name);
        }
        self.note_names("playing with these requests of operators", played);
        self.note_names("left out, since the attempt or the wait that it answers is not played", spent);
        Ok(())
    }

    /// When the freezes of the input and of the scenario expire.
    pub(super) fn freeze_ends(&self) -> impl Iterator<Item = TimeDelta> {
        let given = self.setup.objects.iter().filter(|(kind, _)| *kind == Kind::Request(Verb::Freeze));
        let given = given.filter_map(|(_, freeze)| Time::deserialize(&freeze["spec"]["until"]).ok());
        let said = self.setup.edits.iter().filter_map(|(_, edit)| match edit {
            Edit::Steer(command) => command.until(),
            _ => None,
        });
        given.chain(said).map(|until| until - self.setup.zero)
    }
}

/// The uid that a rollout had on its hub, if that is known, and the attempt that it had come to.
fn saved_attempt(input: &Input, namespace: &Name, name: &Name) -> (Option<Name>, u32) {
    let key = Key::new(namespace.clone(), name.clone());
    if let Some(cgu) = input.live.as_ref().and_then(|live| live.rollouts.get(&key)) {
        let earlier = cgu.status.tranche.attempts.last().map_or(0, |attempt| attempt.number);
        return (Some(cgu.metadata.uid.clone()), earlier.saturating_add(1));
    }
    let Some(manifest) = input.get(Kind::ClusterGroupUpgrade, &key) else { return (None, 1) };
    let earlier = tranche_api::items(&manifest.status["tranche"]["attempts"]).last();
    let earlier = earlier.and_then(|attempt| u32::try_from(attempt["number"].as_u64()?).ok()).unwrap_or(0);
    (manifest.uid.clone(), earlier.saturating_add(1))
}
