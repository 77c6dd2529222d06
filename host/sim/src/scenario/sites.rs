//! Rules for how sites behave.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;
use tranche_api::Name;

use super::{
    choice::{Choice, check_not_empty},
    time::{DurationRange, Offset, Outage},
};
use crate::{
    builder::SetupBuilder,
    input::{InputError, Place},
    text::{nearest, some},
    world::{Behaviour, Breakdown, Damage, Policies},
};

/// The longest violation text, in bytes. Every entry of every history repeats it.
const MAX_VIOLATION: usize = 4096;

/// How some sites behave with some policies.
#[derive(Clone)]
pub struct Rule {
    place: Place,
    choice: Choice,
    fields: RuleFields,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping with keys such as clusters and takes")]
struct RuleFields {
    clusters: Option<Vec<Name>>,
    selector: Option<String>,
    percent: Option<f64>,
    policies: Option<Vec<Name>>,
    takes: Option<DurationRange>,
    complies: Option<Complies>,
    fails_first: Option<u32>,
    violation: Option<Name>,
    breaks_after: Option<DurationRange>,
    offline_after: Option<DurationRange>,
    offline: Option<Outage>,
    cut_off: Option<Outage>,
    lag: Option<Offset>,
    undoes: Option<Vec<Name>>,
    finishes_after_withdrawal: Option<bool>,
    pre_caching: Option<JobFields>,
    backup: Option<JobFields>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with takes or fails")]
struct JobFields {
    takes: Option<DurationRange>,
    fails: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Complies {
    Already,
    WhenEnforced,
    Never,
}

impl Rule {
    /// `--takes [TARGET=]SPAN`.
    pub fn takes(text: &str) -> Result<Rule, InputError> {
        let (target, span) = text.rsplit_once('=').unwrap_or(("all", text));
        Rule::flag(
            "--takes",
            target,
            span.parse().map(|span| RuleFields { takes: Some(span), ..RuleFields::default() }),
        )
    }

    /// `--never TARGET`.
    pub fn never(target: &str) -> Result<Rule, InputError> {
        Rule::flag("--never", target, Ok(RuleFields { complies: Some(Complies::Never), ..RuleFields::default() }))
    }

    /// `--fails-once TARGET`.
    pub fn fails_once(target: &str) -> Result<Rule, InputError> {
        Rule::flag("--fails-once", target, Ok(RuleFields { fails_first: Some(1), ..RuleFields::default() }))
    }

    /// `--compliant TARGET`.
    pub fn compliant(target: &str) -> Result<Rule, InputError> {
        Rule::flag("--compliant", target, Ok(RuleFields { complies: Some(Complies::Already), ..RuleFields::default() }))
    }

    /// `--offline TARGET[=OUTAGE]`.
    pub fn offline(text: &str) -> Result<Rule, InputError> {
        let (target, outage) = text.rsplit_once('=').unwrap_or((text, "always"));
        Rule::flag(
            "--offline",
            target,
            outage.parse().map(|when| RuleFields { offline: Some(when), ..RuleFields::default() }),
        )
    }

    /// A target is `SITES[:POLICIES]`, and its sites are names, a selector with `=`, a percentage or `all`.
    fn flag(flag: &str, target: &str, fields: Result<RuleFields, String>) -> Result<Rule, InputError> {
        let place = Place::flag(flag);
        let mut fields = fields.map_err(|why| place.error(why))?;
        let names = |list: &str| list.split(',').map(|name| Name::new(name.trim())).collect();
        let (sites, policies) = target.split_once(':').map_or((target, None), |(sites, rest)| (sites, Some(rest)));
        fields.policies = policies.map(names);
        if let Some(percent) = sites.strip_suffix('%') {
            fields.percent = Some(percent.parse().map_err(|_| place.error(format!("{sites:?} is not a percentage")))?);
        } else if sites.contains('=') {
            fields.selector = Some(sites.into());
        } else if sites != "all" {
            fields.clusters = Some(names(sites));
        }
        Rule::new(place, fields)
    }

    pub(super) fn all_take(place: Place, takes: DurationRange) -> Rule {
        Rule { place, choice: Choice::default(), fields: RuleFields { takes: Some(takes), ..RuleFields::default() } }
    }

    pub(super) fn read(place: Place, value: &Value) -> Result<Rule, InputError> {
        Rule::new(place.clone(), place.parse(value)?)
    }

    fn new(place: Place, mut fields: RuleFields) -> Result<Rule, InputError> {
        let choice = Choice::new(&place, fields.clusters.take(), fields.selector.take(), fields.percent)?;
        check_not_empty(&place, "policies", fields.policies.as_deref())?;
        if let Some(text) =
            fields.violation.as_ref().filter(|text| text.trim().is_empty() || text.len() > MAX_VIOLATION)
        {
            let message = format!("has {} bytes of text: write from 1 to {MAX_VIOLATION}", text.trim().len());
            return Err(place.key("violation").error(message));
        }
        if fields.offline_after.is_some() && fields.policies.is_some() {
            return Err(place.key("policies").error("offlineAfter holds for a whole site: leave the policies out"));
        }
        let is_for_whole_site = fields.offline.is_some() || fields.finishes_after_withdrawal.is_some();
        if is_for_whole_site && fields.policies.is_some() {
            let message = "offline and finishesAfterWithdrawal hold for a whole site: leave the policies out";
            return Err(place.key("policies").error(message));
        }
        let is_slow = fields.cut_off.is_some() || fields.lag.is_some();
        if is_slow && fields.policies.is_some() {
            return Err(place.key("policies").error("cutOff and lag hold for a whole site: leave the policies out"));
        }
        if fields.undoes.is_some() && fields.policies.is_none() {
            return Err(place.key("undoes").error("does not say what undoes these: add policies"));
        }
        let has_job = fields.pre_caching.is_some() || fields.backup.is_some();
        if has_job && fields.policies.is_some() {
            return Err(place
                .key("policies")
                .error("preCaching and backup hold for a whole site: leave the policies out"));
        }
        let is_for_policies = fields.takes.is_some() || fields.complies.is_some() || fields.undoes.is_some();
        let goes_wrong = fields.fails_first.is_some()
            || fields.violation.is_some()
            || fields.breaks_after.is_some()
            || fields.offline_after.is_some();
        if !is_for_whole_site && !is_slow && !has_job && !is_for_policies && !goes_wrong {
            return Err(place.error("says nothing of these sites: add takes, complies or offline"));
        }
        Ok(Rule { place, choice, fields })
    }

    /// Changes the behaviour of the sites that it names. `position` makes each rule draw a share of its own.
    pub(crate) fn apply(&self, position: usize, builder: &mut SetupBuilder) -> Result<(), InputError> {
        let policies: BTreeSet<Name> =
            builder.policies.iter().chain(&builder.templates).map(|policy| policy.name.clone()).collect();
        let chosen = self.choice.sites(&self.place, &position.to_string(), builder)?;
        self.check_policies("policies", self.fields.policies.as_deref(), &policies)?;
        self.check_policies("undoes", self.fields.undoes.as_deref(), &policies)?;
        let setup = &mut builder.setup;
        for cluster in chosen {
            self.fields.change(setup.sites.entry(cluster).or_insert_with(|| setup.site.clone()), &policies);
        }
        Ok(())
    }

    /// Whether it says how long every policy takes on every site.
    pub(crate) fn times_everything(&self) -> bool {
        self.choice.is_every_site() && matches!(self.fields, RuleFields { takes: Some(_), policies: None, .. })
    }

    /// Whether it says anything of pre-caching or backup.
    pub(crate) fn concerns_jobs(&self) -> bool {
        self.fields.pre_caching.is_some() || self.fields.backup.is_some()
    }

    fn check_policies(&self, key: &str, names: Option<&[Name]>, known: &BTreeSet<Name>) -> Result<(), InputError> {
        let Some((index, name)) = names.into_iter().flatten().find_position(|name| !known.contains(*name)) else {
            return Ok(());
        };
        Err(self.place.key(key).index(index).error(no_such("policy", name, known.iter().map(Name::as_str))))
    }
}

/// Says that a name matches nothing, and what would.
pub(crate) fn no_such<'a>(noun: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known = known.into_iter().collect_vec();
    match nearest(name, known.iter().copied()) {
        Some(meant) => format!("no {noun} is named {name:?}: did you mean {meant}?"),
        None if known.is_empty() => format!("no {noun} is named {name:?}: there is none at all"),
        None => format!("no {noun} is named {name:?}: choose from {}", some(known)),
    }
}

impl RuleFields {
    fn change(&self, site: &mut Behaviour, all_policies: &BTreeSet<Name>) {
        if let Some(DurationRange(least, most)) = self.takes {
            match &self.policies {
                Some(policies) => site.policy_takes.extend(policies.iter().map(|name| (name.clone(), least..=most))),
                None => (site.takes, site.policy_takes) = (least..=most, Default::default()),
            }
        }
        if let Some(complies) = self.complies {
            let is_named = |policy: &Name| self.policies.as_ref().is_none_or(|named| named.contains(policy));
            for (set, joins) in [(&mut site.compliant, Complies::Already), (&mut site.never, Complies::Never)] {
                let belongs = |policy: &&Name| if is_named(policy) { complies == joins } else { set.contains(policy) };
                *set = Policies::Named(all_policies.iter().filter(belongs).cloned().collect());
            }
        }
        for (fields, job) in [(self.pre_caching, &mut site.pre_caching), (self.backup, &mut site.backup)] {
            let Some(JobFields { takes, fails }) = fields else { continue };
            job.takes = takes.map_or(job.takes.clone(), |DurationRange(least, most)| least..=most);
            job.fails = fails.unwrap_or(job.fails);
        }
        if let Some(text) = &self.violation {
            let policies =
                all_policies.iter().filter(|it| self.policies.as_ref().is_none_or(|named| named.contains(it)));
            site.violations.extend(policies.map(|policy| (policy.clone(), text.clone())));
        }
        let lost =
            self.policies.as_ref().map_or(Policies::All, |named| Policies::Named(named.iter().cloned().collect()));
        if let Some(tries) = self.fails_first {
            (site.fails_at_first, site.failed_tries) = (lost.clone(), tries);
        }
        for (after, damage) in [(self.breaks_after, Damage::Policies(lost)), (self.offline_after, Damage::Connection)] {
            let Some(DurationRange(least, most)) = after else { continue };
            site.breakdowns.retain(|earlier| earlier.damage != damage);
            site.breakdowns.push(Breakdown { after: least..=most, damage });
        }
        site.offline.extend(self.offline.clone().map(|outage| outage.0));
        site.cut_off.extend(self.cut_off.clone().map(|outage| outage.0));
        site.lag = self.lag.map_or(site.lag, |lag| lag.0);
        let [by, undone] = [&self.policies, &self.undoes].map(|names| names.iter().flatten().cloned());
        site.undoes.extend(by.cartesian_product(undone).filter(|(by, undone)| by != undone));
        site.finishes_after_withdrawal = self.finishes_after_withdrawal.unwrap_or(site.finishes_after_withdrawal);
    }
}
