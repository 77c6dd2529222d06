//! Rules for how sites behave.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tranche_api::Name;

use super::time::{Moment, Outage, Span};
use crate::{
    input::{Fault, Place},
    stage::Stage,
    words::{nearest, some},
    world::{Behaviour, Policies},
};

/// How some sites behave with some policies.
#[derive(Clone)]
pub struct Rule {
    place: Place,
    terms: Terms,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping with keys such as clusters and takes")]
struct Terms {
    clusters: Option<Vec<Name>>,
    percent: Option<f64>,
    policies: Option<Vec<Name>>,
    takes: Option<Span>,
    complies: Option<Complies>,
    offline: Option<Outage>,
    cut_off: Option<Outage>,
    lag: Option<Moment>,
    undoes: Option<Vec<Name>>,
    finishes_after_withdrawal: Option<bool>,
    pre_caching: Option<JobTerms>,
    backup: Option<JobTerms>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with takes or fails")]
struct JobTerms {
    takes: Option<Span>,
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
    pub fn takes(text: &str) -> Result<Rule, Fault> {
        let (target, span) = text.split_once('=').unwrap_or(("all", text));
        Rule::flag("--takes", target, span.parse().map(|span| Terms { takes: Some(span), ..Terms::default() }))
    }

    /// `--never TARGET`.
    pub fn never(target: &str) -> Result<Rule, Fault> {
        Rule::flag("--never", target, Ok(Terms { complies: Some(Complies::Never), ..Terms::default() }))
    }

    /// `--compliant TARGET`.
    pub fn compliant(target: &str) -> Result<Rule, Fault> {
        Rule::flag("--compliant", target, Ok(Terms { complies: Some(Complies::Already), ..Terms::default() }))
    }

    /// `--offline TARGET[=OUTAGE]`.
    pub fn offline(text: &str) -> Result<Rule, Fault> {
        let (target, outage) = text.split_once('=').unwrap_or((text, "always"));
        Rule::flag("--offline", target, outage.parse().map(|when| Terms { offline: Some(when), ..Terms::default() }))
    }

    /// A target is `SITES[:POLICIES]`, and its sites are names, a percentage or `all`.
    fn flag(flag: &str, target: &str, terms: Result<Terms, String>) -> Result<Rule, Fault> {
        let place = Place::flag(flag);
        let mut terms = terms.map_err(|why| place.fault(why))?;
        let names = |list: &str| list.split(',').map(|name| Name::new(name.trim())).collect();
        let (sites, policies) = target.split_once(':').map_or((target, None), |(sites, rest)| (sites, Some(rest)));
        terms.policies = policies.map(names);
        if let Some(percent) = sites.strip_suffix('%') {
            terms.percent = Some(percent.parse().map_err(|_| place.fault(format!("{sites:?} is not a percentage")))?);
        } else if sites != "all" {
            terms.clusters = Some(names(sites));
        }
        Rule::new(place, terms)
    }

    pub(super) fn all_take(place: Place, takes: Span) -> Rule {
        Rule { place, terms: Terms { takes: Some(takes), ..Terms::default() } }
    }

    pub(super) fn read(place: Place, value: &Value) -> Result<Rule, Fault> {
        Rule::new(place.clone(), place.parse(value)?)
    }

    fn new(place: Place, terms: Terms) -> Result<Rule, Fault> {
        if let Some(percent) = terms.percent.filter(|percent| !(0.0..=100.0).contains(percent)) {
            return Err(place.key("percent").fault(format!("{percent} is not a percentage from 0 to 100")));
        }
        for (key, names) in [("clusters", &terms.clusters), ("policies", &terms.policies)] {
            if names.as_ref().is_some_and(Vec::is_empty) {
                return Err(place.key(key).fault("is empty: name some, or leave it out to mean all"));
            }
        }
        let is_for_whole_site = terms.offline.is_some() || terms.finishes_after_withdrawal.is_some();
        if is_for_whole_site && terms.policies.is_some() {
            let message = "offline and finishesAfterWithdrawal hold for a whole site: leave the policies out";
            return Err(place.key("policies").fault(message));
        }
        let is_slow = terms.cut_off.is_some() || terms.lag.is_some();
        if is_slow && terms.policies.is_some() {
            return Err(place.key("policies").fault("cutOff and lag hold for a whole site: leave the policies out"));
        }
        if terms.undoes.is_some() && terms.policies.is_none() {
            return Err(place.key("undoes").fault("does not say what undoes these: add policies"));
        }
        let has_job = terms.pre_caching.is_some() || terms.backup.is_some();
        if has_job && terms.policies.is_some() {
            return Err(place
                .key("policies")
                .fault("preCaching and backup hold for a whole site: leave the policies out"));
        }
        let is_for_policies = terms.takes.is_some() || terms.complies.is_some() || terms.undoes.is_some();
        if !is_for_whole_site && !is_slow && !has_job && !is_for_policies {
            return Err(place.fault("says nothing of these sites: add takes, complies or offline"));
        }
        Ok(Rule { place, terms })
    }

    /// Changes the behaviour of the sites that it names. `position` makes each rule draw a share of its own.
    pub(crate) fn apply(&self, position: usize, stage: &mut Stage) -> Result<(), Fault> {
        let policies: BTreeSet<Name> =
            stage.policies.iter().chain(&stage.templates).map(|policy| policy.name.clone()).collect();
        // A fleet may have a rule for each site, so it is listed only for one that is at fault.
        if self.terms.clusters.iter().flatten().any(|name| !stage.clusters.contains_key(name)) {
            let clusters = stage.clusters.keys().cloned().collect();
            self.check_names("clusters", "cluster", self.terms.clusters.as_deref(), &clusters)?;
        }
        self.check_names("policies", "policy", self.terms.policies.as_deref(), &policies)?;
        self.check_names("undoes", "policy", self.terms.undoes.as_deref(), &policies)?;
        let setup = &mut stage.setup;
        let mut chosen = self.terms.clusters.clone().unwrap_or_else(|| stage.clusters.keys().cloned().collect());
        if let Some(percent) = self.terms.percent {
            // A hash, unlike a generator's stream, is the same in every release and on every machine.
            chosen.sort_by_cached_key(|name| Sha256::digest(format!("{} {position} {name}", setup.seed)).to_vec());
            chosen.truncate((chosen.len() as f64 * percent / 100.0).ceil() as usize);
        }
        for cluster in chosen {
            self.terms.change(setup.sites.entry(cluster).or_insert_with(|| setup.site.clone()), &policies);
        }
        Ok(())
    }

    /// Whether it says how long every policy takes on every site.
    pub(crate) fn times_everything(&self) -> bool {
        matches!(self.terms, Terms { takes: Some(_), clusters: None, percent: None, policies: None, .. })
    }

    /// Whether it says anything of pre-caching or backup.
    pub(crate) fn concerns_jobs(&self) -> bool {
        self.terms.pre_caching.is_some() || self.terms.backup.is_some()
    }

    fn check_names(&self, key: &str, noun: &str, names: Option<&[Name]>, known: &BTreeSet<Name>) -> Result<(), Fault> {
        let Some((index, name)) = names.into_iter().flatten().find_position(|name| !known.contains(*name)) else {
            return Ok(());
        };
        Err(self.place.key(key).index(index).fault(no_such(noun, name, known.iter().map(Name::as_str))))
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

impl Terms {
    fn change(&self, site: &mut Behaviour, all_policies: &BTreeSet<Name>) {
        if let Some(Span(least, most)) = self.takes {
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
        for (terms, job) in [(self.pre_caching, &mut site.pre_caching), (self.backup, &mut site.backup)] {
            let Some(JobTerms { takes, fails }) = terms else { continue };
            job.takes = takes.map_or(job.takes.clone(), |Span(least, most)| least..=most);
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
