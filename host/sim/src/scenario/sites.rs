//! Rules for how sites behave.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tranche_api::Name;

use super::time::{DurationRange, Offset, Outage};
use crate::{
    builder::SetupBuilder,
    input::{InputError, Place},
    text::{nearest, some},
    world::{Behaviour, Policies},
};

/// How some sites behave with some policies.
#[derive(Clone)]
pub struct Rule {
    place: Place,
    fields: RuleFields,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping with keys such as clusters and takes")]
struct RuleFields {
    clusters: Option<Vec<Name>>,
    percent: Option<f64>,
    policies: Option<Vec<Name>>,
    takes: Option<DurationRange>,
    complies: Option<Complies>,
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
        let (target, span) = text.split_once('=').unwrap_or(("all", text));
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

    /// `--compliant TARGET`.
    pub fn compliant(target: &str) -> Result<Rule, InputError> {
        Rule::flag("--compliant", target, Ok(RuleFields { complies: Some(Complies::Already), ..RuleFields::default() }))
    }

    /// `--offline TARGET[=OUTAGE]`.
    pub fn offline(text: &str) -> Result<Rule, InputError> {
        let (target, outage) = text.split_once('=').unwrap_or((text, "always"));
        Rule::flag(
            "--offline",
            target,
            outage.parse().map(|when| RuleFields { offline: Some(when), ..RuleFields::default() }),
        )
    }

    /// A target is `SITES[:POLICIES]`, and its sites are names, a percentage or `all`.
    fn flag(flag: &str, target: &str, fields: Result<RuleFields, String>) -> Result<Rule, InputError> {
        let place = Place::flag(flag);
        let mut fields = fields.map_err(|why| place.error(why))?;
        let names = |list: &str| list.split(',').map(|name| Name::new(name.trim())).collect();
        let (sites, policies) = target.split_once(':').map_or((target, None), |(sites, rest)| (sites, Some(rest)));
        fields.policies = policies.map(names);
        if let Some(percent) = sites.strip_suffix('%') {
            fields.percent = Some(percent.parse().map_err(|_| place.error(format!("{sites:?} is not a percentage")))?);
        } else if sites != "all" {
            fields.clusters = Some(names(sites));
        }
        Rule::new(place, fields)
    }

    pub(super) fn all_take(place: Place, takes: DurationRange) -> Rule {
        Rule { place, fields: RuleFields { takes: Some(takes), ..RuleFields::default() } }
    }

    pub(super) fn read(place: Place, value: &Value) -> Result<Rule, InputError> {
        Rule::new(place.clone(), place.parse(value)?)
    }

    fn new(place: Place, fields: RuleFields) -> Result<Rule, InputError> {
        if let Some(percent) = fields.percent.filter(|percent| !(0.0..=100.0).contains(percent)) {
            return Err(place.key("percent").error(format!("{percent} is not a percentage from 0 to 100")));
        }
        for (key, names) in [("clusters", &fields.clusters), ("policies", &fields.policies)] {
            if names.as_ref().is_some_and(Vec::is_empty) {
                return Err(place.key(key).error("is empty: name some, or leave it out to mean all"));
            }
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
        if !is_for_whole_site && !is_slow && !has_job && !is_for_policies {
            return Err(place.error("says nothing of these sites: add takes, complies or offline"));
        }
        Ok(Rule { place, fields })
    }

    /// Changes the behaviour of the sites that it names. `position` makes each rule draw a share of its own.
    pub(crate) fn apply(&self, position: usize, builder: &mut SetupBuilder) -> Result<(), InputError> {
        let policies: BTreeSet<Name> =
            builder.policies.iter().chain(&builder.templates).map(|policy| policy.name.clone()).collect();
        // A fleet may have a rule for each site, so it is listed only for one that is at fault.
        if self.fields.clusters.iter().flatten().any(|name| !builder.clusters.contains_key(name)) {
            let clusters = builder.clusters.keys().cloned().collect();
            self.check_names("clusters", "cluster", self.fields.clusters.as_deref(), &clusters)?;
        }
        self.check_names("policies", "policy", self.fields.policies.as_deref(), &policies)?;
        self.check_names("undoes", "policy", self.fields.undoes.as_deref(), &policies)?;
        let setup = &mut builder.setup;
        let mut chosen = self.fields.clusters.clone().unwrap_or_else(|| builder.clusters.keys().cloned().collect());
        if let Some(percent) = self.fields.percent {
            // A hash, unlike a generator's stream, is the same in every release and on every machine.
            chosen.sort_by_cached_key(|name| Sha256::digest(format!("{} {position} {name}", setup.seed)).to_vec());
            chosen.truncate((chosen.len() as f64 * percent / 100.0).ceil() as usize);
        }
        for cluster in chosen {
            self.fields.change(setup.sites.entry(cluster).or_insert_with(|| setup.site.clone()), &policies);
        }
        Ok(())
    }

    /// Whether it says how long every policy takes on every site.
    pub(crate) fn times_everything(&self) -> bool {
        matches!(self.fields, RuleFields { takes: Some(_), clusters: None, percent: None, policies: None, .. })
    }

    /// Whether it says anything of pre-caching or backup.
    pub(crate) fn concerns_jobs(&self) -> bool {
        self.fields.pre_caching.is_some() || self.fields.backup.is_some()
    }

    fn check_names(
        &self,
        key: &str,
        noun: &str,
        names: Option<&[Name]>,
        known: &BTreeSet<Name>,
    ) -> Result<(), InputError> {
        let Some((index, name)) = names.into_iter().flatten().find_position(|name| !known.contains(*name)) else {
            return Ok(());
        };
        Err(self.place.key(key).index(index).error(no_such(noun, name, known.iter().map(Name::as_str))))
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
        site.offline.extend(self.offline.clone().map(|outage| outage.0));
        site.cut_off.extend(self.cut_off.clone().map(|outage| outage.0));
        site.lag = self.lag.map_or(site.lag, |lag| lag.0);
        let [by, undone] = [&self.policies, &self.undoes].map(|names| names.iter().flatten().cloned());
        site.undoes.extend(by.cartesian_product(undone).filter(|(by, undone)| by != undone));
        site.finishes_after_withdrawal = self.finishes_after_withdrawal.unwrap_or(site.finishes_after_withdrawal);
    }
}
