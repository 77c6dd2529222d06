//! Finds what is wrong with rollouts before they run.
//!
//! Validation is the controller's own: each rollout is played, disabled, and its status is read. The checks in
//! [`checks`] then look at the plans, for what is legal but will go badly. Those in [`references`] look for what the
//! simulator would make up, although it should have been among the objects that are given.

mod campaigns;
mod checks;
mod references;

use std::sync::Arc;

use chrono::TimeDelta;
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};
use tranche_api::{Key, Kind, Name, cgu::Cgu, condition, condition::Truth, plugin::PluginSpec};
use tranche_core::{
    operator::{Approval, RolloutStatus, Summary},
    plugin::DEFAULTS,
};

use crate::{
    Error,
    builder::{Rollout, SetupBuilder, key_of},
    input::{Input, InputError},
    outside::FakeOutside,
    report::leading_field,
    scenario::Scenario,
    world::{Plugins, World},
};

/// Long enough for a rollout's validation to be stored.
const PLAYED: TimeDelta = TimeDelta::seconds(30);

/// What linting found. Serialised, it is the output of `tranche lint -o json`.
#[derive(Debug, Default, Serialize)]
pub struct Lint {
    /// How many rollouts were looked at.
    pub rollouts: usize,
    /// How many campaigns were.
    #[serde(skip_serializing_if = "is_zero")]
    pub campaigns: usize,
    /// What is wrong, errors first.
    pub findings: Vec<Finding>,
    /// What could not be checked, and why.
    pub notes: Vec<String>,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

/// One thing that is wrong.
#[derive(Debug, Serialize)]
pub struct Finding {
    /// How bad it is.
    pub severity: Severity,
    /// What sort of thing, in CamelCase. For a refusal, the reason that the rollout's condition would give.
    pub reason: Name,
    /// `namespace/name`, if it is about a rollout or a campaign.
    pub rollout: Option<String>,
    /// The file and line, or the hub's object.
    pub source: Option<String>,
    /// What is wrong, and what to do.
    pub message: String,
}

/// How bad a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The rollout would not start, or would get nowhere.
    Error,
    /// It would run, but probably not as it is meant to.
    Warning,
}

/// Lints the input's rollouts. A site is taken to need `takes`, if that is given. It blocks, as a simulation does.
pub fn lint(input: &Input, mut scenario: Scenario, takes: Option<TimeDelta>) -> Result<Lint, Error> {
    let kinds = [Kind::ClusterGroupUpgrade, Kind::ImageBasedGroupUpgrade, Kind::Campaign];
    if kinds.into_iter().all(|kind| input.all(kind).next().is_none()) {
        return Err(Error::Input(InputError::new("nothing to lint", "the input has no ClusterGroupUpgrade").into()));
    }
    let plugins = Plugins::new()?;
    let is_sized = scenario.clusters.is_some();
    scenario.outside.dry_run = true;
    scenario.is_lint = true;
    let mut builder = SetupBuilder::new(input, &scenario, &plugins)?;
    let mut lint = Lint {
        rollouts: input.all(Kind::ClusterGroupUpgrade).count(),
        campaigns: builder.campaigns.len(),
        ..Lint::default()
    };
    let errors = builder.errors.iter().map(|fault| (Severity::Error, "InvalidSelector", fault.to_string()));
    let warnings = input.remarks.warnings.iter().map(|text| (Severity::Warning, "Manifest", text.clone()));
    lint.findings.extend(errors.chain(warnings).map(|(severity, reason, message)| Finding {
        severity,
        reason: reason.into(),
        rollout: None,
        source: None,
        message,
    }));
    lint.notes.clone_from(&input.remarks.notes);
    let absent = absent_plugins(input, &builder, &plugins, &mut lint.notes);
    disable_rollouts(&mut builder, &absent);
    let upgrades = input.all(Kind::ImageBasedGroupUpgrade).map(|upgrade| &upgrade.key);
    lint.notes.extend(upgrades.map(|key| format!("the steps of {key} are not checked: simulate plays them")));

    let mut world = builder.world(plugins)?;
    world.run(PLAYED).map_err(|error| builder.locate(error))?;
    let mut of_campaigns = vec![];
    for campaign in &builder.campaigns {
        of_campaigns.extend(campaigns::check(campaign, &builder, &mut world, &absent, &mut lint.notes)?);
    }
    let cgus = builder.rollouts.iter().filter(|rollout| rollout.kind == Kind::ClusterGroupUpgrade);
    let subjects = cgus.filter_map(|rollout| LintedRollout::new(rollout, input, &builder, &world));
    let subjects = subjects.collect_vec();
    let known = builder.known_names(input);
    let mut checks = checks::Checks { input, builder: &builder, world: &world, known, is_sized, takes, lint };
    for subject in &subjects {
        match subject.has_started {
            true => checks.lint.notes.push(format!("{} has started, so only overlaps are checked", subject.key())),
            false => checks.rollout(subject),
        }
    }
    checks.overlaps(&subjects);
    for hop in builder.rollouts.iter().filter(|rollout| rollout.hop.is_some()) {
        checks.names(hop);
        checks.bindings(hop);
    }
    let mut lint = checks.lint;
    // A policy that the hub lacks has been told of already, with the nearest name.
    of_campaigns.retain(|it| !lint.findings.iter().any(|told| told.repeats(it)));
    lint.findings.extend(of_campaigns);
    lint.findings.sort_by_key(|finding| finding.severity);
    lint.notes = lint.notes.into_iter().unique().collect();
    Ok(lint)
}

/// A rollout that is being linted.
struct LintedRollout<'a> {
    rollout: &'a Rollout,
    /// As validation left it, or as the hub has it if it is under way there.
    cgu: Arc<Cgu>,
    summary: Summary,
    has_started: bool,
}

impl<'a> LintedRollout<'a> {
    fn new(rollout: &'a Rollout, input: &Input, builder: &SetupBuilder, world: &World) -> Option<LintedRollout<'a>> {
        let summary = |cgu: &Cgu| Summary::of(cgu, builder.setup.zero);
        let is_hubs = rollout.place.as_ref().is_none_or(|place| !place.is_in_file());
        let stored = input.live.as_ref().and_then(|live| live.rollouts.get(&rollout.key)).filter(|_| is_hubs);
        let started = stored.filter(|cgu| matches!(summary(cgu).phase, RolloutStatus::Running | RolloutStatus::Paused));
        let cgu = started.or(world.cgus().get(&rollout.key))?.clone();
        Some(LintedRollout { rollout, summary: summary(&cgu), cgu, has_started: started.is_some() })
    }

    fn key(&self) -> &Key {
        &self.rollout.key
    }
}

impl Rollout {
    /// A finding, placed at a field such as `spec.clusters[2]`, or with none at the manifest.
    fn finding(&self, field: &str, severity: Severity, reason: &str, message: &str) -> Finding {
        let (rollout, source) = (Some(self.key.to_string()), self.place.as_ref().map(|it| it.line_of(field)));
        Finding { severity, reason: reason.into(), rollout, source, message: message.into() }
    }

    /// The same, with the field at the start of the message.
    fn finding_at(&self, field: &str, severity: Severity, reason: &str, message: &str) -> Finding {
        let field = self.field(field);
        self.finding(&field, severity, reason, &format!("{field}: {message}"))
    }
}

impl Finding {
    /// Whether this names a policy that the hub lacks, and a campaign's own finding does too.
    fn repeats(&self, other: &Finding) -> bool {
        let list = leading_field(&other.message);
        let is_within = list.ends_with(".managedPolicies") && leading_field(&self.message).starts_with(list);
        self.reason == "UnknownPolicy" && self.rollout == other.rollout && is_within && other.message.contains("has no")
    }
}

/// The Plugins that cannot be run here, through no known fault of their own. Any of them would hide all else.
fn absent_plugins(input: &Input, builder: &SetupBuilder, plugins: &Plugins, notes: &mut Vec<String>) -> Vec<Name> {
    let outside = FakeOutside::new(builder.setup.outside.clone(), builder.setup.zero);
    let is_broken_on_hub = |name: &Name| {
        let given = input.all(Kind::Plugin).find(|given| given.key.name == *name && !given.place.is_in_file());
        let conditions: Option<Vec<_>> = given.and_then(|it| it.place.parse(&it.status["conditions"]).ok());
        condition::find(&conditions.unwrap_or_default(), "Available").is_some_and(|it| it.status == Truth::False)
    };
    let elsewhere = |(name, spec): &(Name, PluginSpec)| spec.source.builtin.is_none() && !is_broken_on_hub(name);
    // Settings that do not fit are the Plugin's own fault, so only a component that cannot be had is excused.
    let unfetched = builder.plugins().filter(elsewhere).filter_map(|(name, spec)| {
        Some((name, format!("its component cannot be had: {}", plugins.fetch(&spec.source, &outside).err()?)))
    });
    let named = builder.rollouts.iter().flat_map(|rollout| &rollout.spec.plugins).map(|used| &used.name).unique();
    let ungiven = named.filter(|name| input.live.is_none() && !DEFAULTS.contains(&name.as_str()));
    let ungiven = ungiven.filter(|name| builder.plugins().all(|(has, _)| has != **name));
    let absent = unfetched.chain(ungiven.map(|name| (name.clone(), "its Plugin is not given".into()))).collect_vec();
    notes.extend(absent.iter().map(|(name, why)| format!("plugin {name} is not checked, since {why}")));
    absent.into_iter().map(|(name, _)| name).collect()
}

/// Disables every rollout, which is validated all the same, and takes the absent plugins out.
fn disable_rollouts(builder: &mut SetupBuilder, absent: &[Name]) {
    builder.setup.day0 = None;
    let is_absent = |name: &Value| absent.iter().any(|it| *name == it.as_str());
    for (kind, object) in &mut builder.setup.objects {
        if *kind == Kind::ClusterGroupUpgrade && builder.rollouts.iter().any(|it| it.key == key_of(object)) {
            object["spec"]["enable"] = false.into();
            // An approval is added to the manifest of a rollout that is under way, and would come too early for this one.
            if let Some(Value::Object(annotations)) = object["metadata"].get_mut("annotations") {
                annotations.retain(|key, _| !Approval::is_key(key));
            }
            if let Some(Value::Array(used)) = object["spec"].get_mut("plugins") {
                used.retain(|used| !is_absent(&used["name"]));
            }
        } else if *kind == Kind::Campaign {
            // Whatever hubs it spans, it is checked on the clusters that are at hand.
            json_patch::merge(object, &json!({ "spec": { "enable": false, "hubs": null } }));
        } else if *kind == Kind::Plugin && is_absent(&object["metadata"]["name"]) {
            object["spec"]["monitor"] = true.into();
        }
    }
}
