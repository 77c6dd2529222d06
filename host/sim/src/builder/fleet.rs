//! The clusters: those that are given, those that rollouts name, and a fleet for their selectors.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use itertools::Itertools;
use kube::core::{Expression, Selector, SelectorExt};
use serde_json::json;
use tranche_api::{Kind, Labels, Name, cgu::ClusterGroupUpgradeSpec, labels};
use tranche_core::operator::SiteSelector;

use super::{Cluster, Origin, SetupBuilder, key_of};
use crate::{
    input::{Input, InputError, limits},
    scenario::Scenario,
    text::count,
    world::Edit,
};

/// The size of a made-up fleet, unless the user gives one.
const DEFAULT_SIZE: usize = 10;
/// The same for a campaign, beside the clusters that its rings count.
const CAMPAIGN_SIZE: usize = 100;

impl Cluster {
    pub(super) fn matches(&self, selector: &Selector) -> bool {
        selector.matches(&self.labels.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect())
    }

    /// Nobody knows the real labels of a made-up cluster. So it may match whatever does not rule out its name.
    pub(super) fn may_match(&self, selector: &Selector) -> bool {
        match self.origin {
            Origin::Given => self.matches(selector),
            Origin::Named => {
                self.matches(&selector.clone().into_iter().filter(|it| key_in(it) == labels::CLUSTER_NAME).collect())
            }
            Origin::Invented => true,
        }
    }
}

impl SetupBuilder {
    pub(super) fn add_clusters(&mut self, input: &Input, size: Option<usize>) -> Result<(), InputError> {
        self.add_given_clusters(input)?;
        check_size(self.clusters.len())?;
        if input.live.is_some() {
            return Ok(());
        }
        let selectors = self.rollouts.iter().flat_map(|rollout| selectors(&rollout.spec));
        let selectors = selectors.unique_by(Selector::to_string).collect_vec();
        let open = selectors.iter().filter(|selector| names_in(selector).is_empty());
        let open =
            open.filter(|it| !(self.is_partial && self.clusters.values().any(|site| site.matches(it)))).collect_vec();
        if open.is_empty() && size.is_some() {
            self.remarks.warnings.push("the number of clusters is not used: no rollout selects by label".into());
        }
        // Among real clusters, a selector that matches nothing is something to see.
        let size =
            size.or((self.is_partial || self.clusters.is_empty()).then_some(self.default_size().max(open.len())));
        let matching = self.add_named_clusters(size.is_some())?;
        if let Some(size) = size.filter(|_| !open.is_empty()) {
            self.invent_fleet(&open, size, matching);
        }
        Ok(())
    }

    /// A campaign's fleet has room for its rings.
    fn default_size(&self) -> usize {
        let counts = self.campaigns.iter().flat_map(|it| &it.spec.rings).filter_map(|ring| ring.count);
        let counted: usize = counts.map(|count| count as usize).sum();
        if self.campaigns.is_empty() { DEFAULT_SIZE } else { (CAMPAIGN_SIZE + counted).min(limits::CLUSTERS) }
    }

    /// Deals the scenario's labels to the made-up clusters. One that a selector has given them stays.
    pub(super) fn add_labels(&mut self, scenario: &Scenario) {
        if scenario.labels.is_empty() {
            return;
        }
        if self.clusters.values().all(|site| site.origin == Origin::Given) {
            return self.remarks.warnings.push("the scenario's labels are not used: no cluster is made up".into());
        }
        for shares in &scenario.labels {
            let lacks_it = |site: &Cluster| site.origin != Origin::Given && !site.labels.contains_key(&shares.key);
            let sites = self.clusters.iter().filter(|(_, site)| lacks_it(site)).map(|(name, _)| name.clone());
            for (name, value) in shares.deal(sites.collect(), self.setup.seed) {
                self.clusters.entry(name).and_modify(|site| _ = site.labels.insert(shares.key.clone(), value));
            }
        }
        self.write_labels();
    }

    /// Gives the made-up clusters' manifests the labels that they have been dealt.
    pub(super) fn write_labels(&mut self) {
        for (_, object) in self.setup.objects.iter_mut().filter(|(kind, _)| *kind == Kind::ManagedCluster) {
            if let Some(site) = self.clusters.get(&key_of(object).name).filter(|site| site.origin != Origin::Given) {
                object["metadata"]["labels"] = json!(site.labels);
            }
        }
    }

    /// The clusters whose labels at 0:00 match.
    pub(crate) fn selected(&self, selector: &SiteSelector) -> Vec<Name> {
        self.clusters.iter().filter(|(_, site)| selector.matches(&site.labels)).map(|(name, _)| name.clone()).collect()
    }

    /// A term of a selector that no cluster meets.
    pub(crate) fn unmet_term(&self, selector: &SiteSelector) -> Option<Selector> {
        let mut terms = Selector::try_from(selector.terms().clone()).ok()?.into_iter().map(Selector::from);
        terms.find(|term| !self.clusters.values().any(|site| site.matches(term)))
    }

    fn add_given_clusters(&mut self, input: &Input) -> Result<(), InputError> {
        let mut offline = vec![];
        for mut manifest in input.all(Kind::ManagedCluster).cloned() {
            let name = manifest.key.name.clone();
            if self.hubs.contains_key(&name) {
                continue;
            }
            if let Some(claims) = manifest.status.get("clusterClaims") {
                manifest.value["status"] = json!({ "clusterClaims": claims });
            }
            let written = &mut manifest.value["metadata"]["labels"];
            // A hub gives a cluster this label when it imports it.
            if manifest.uid.is_none() && written.get(labels::CLUSTER_NAME).is_none() {
                written[labels::CLUSTER_NAME] = name.as_str().into();
            }
            let labels: Option<Labels> = manifest.place.key("metadata").key("labels").parse(written)?;
            let mut conditions = tranche_api::items(&manifest.status["conditions"]).iter();
            if conditions.any(|c| c["type"] == "ManagedClusterConditionAvailable" && c["status"] != "True") {
                self.behaviour(&name).offline.push(TimeDelta::zero()..TimeDelta::MAX);
                offline.push(name.clone());
            }
            self.clusters.insert(name, Cluster { labels: labels.unwrap_or_default(), origin: Origin::Given });
            self.add(Kind::ManagedCluster, manifest);
        }
        self.note_names("offline throughout, since its status says that it is not available", offline);
        Ok(())
    }

    /// Makes up the missing clusters that rollouts name. Returns how many were given a selector's labels.
    fn add_named_clusters(&mut self, for_selectors: bool) -> Result<usize, InputError> {
        let mut named = BTreeMap::<Name, Labels>::new();
        for spec in self.rollouts.iter().map(|rollout| &rollout.spec) {
            for name in &spec.clusters {
                named.entry(name.clone()).or_default();
            }
            // A canary that `clusters` leaves out must be one that a selector finds.
            let canaries = spec.remediation_strategy.canaries.iter().filter(|name| !spec.clusters.contains(name));
            let selectors = selectors(spec);
            let by_name = selectors.iter().filter(|_| for_selectors).flat_map(names_in);
            for name in canaries.cloned().chain(by_name) {
                let labels = selectors.iter().find_map(|selector| labels_for(&name, selector, 0));
                named.entry(name).or_default().extend(labels.unwrap_or_default());
            }
        }
        // No hub can hold a cluster of an illegal name, so the rollout is left to report it missing.
        let is_legal = |name: &str| labels::is_subdomain(name) && labels::check_value(name).is_ok();
        named.retain(|name, _| is_legal(name) && !self.clusters.contains_key(name));
        check_size(self.clusters.len() + named.len())?;
        let matching = named.values().filter(|labels| !labels.is_empty()).count();
        self.note_names(&format!("made up {} that the input names", count(named.len(), "cluster")), named.keys());
        for (name, labels) in named {
            self.make_up_cluster(name, labels, Origin::Named);
        }
        Ok(matching)
    }

    /// Fills the fleet up to `size`, for each selector in turn.
    fn invent_fleet(&mut self, selectors: &[&Selector], size: usize, present: usize) {
        let width = size.to_string().len();
        let names = (1..).map(|number| Name::from(format!("site-{number:0width$}")));
        let names = names.filter(|name| !self.clusters.contains_key(name)).take(size.saturating_sub(present));
        let fleet = names.enumerate().zip(selectors.iter().cycle()).map(|((index, name), selector)| {
            let labels = labels_for(&name, selector, index / selectors.len());
            (name, labels.unwrap_or_default())
        });
        let fleet = fleet.collect_vec();
        let text =
            format!("made up {} to match the selectors (--clusters sets how many)", count(fleet.len(), "cluster"));
        self.note_names(&text, fleet.iter().map(|(name, _)| name));
        for (name, labels) in fleet {
            self.make_up_cluster(name, labels, Origin::Invented);
        }
    }

    /// Has a made-up cluster with the labels of another join the hub later.
    pub(crate) fn make_up_arrival(&mut self, name: Name, like: &Name, at: TimeDelta) {
        let mut labels = self.clusters.get(like).map(|site| site.labels.clone()).unwrap_or_default();
        labels.extend([(labels::CLUSTER_NAME.into(), name.clone()), (labels::ZTP_DONE.into(), Name::default())]);
        let cluster = json!({ "metadata": { "name": name, "labels": labels }, "spec": { "hubAcceptsClient": true } });
        self.setup.edits.push((at, Edit::Create(Kind::ManagedCluster, cluster)));
        self.clusters.insert(name, Cluster { labels, origin: Origin::Invented });
    }

    fn make_up_cluster(&mut self, name: Name, mut labels: Labels, origin: Origin) {
        labels.insert(labels::CLUSTER_NAME.into(), name.clone());
        let metadata = json!({ "name": name, "labels": labels });
        self.make_up(Kind::ManagedCluster, metadata, json!({ "hubAcceptsClient": true }));
        self.clusters.insert(name, Cluster { labels, origin });
    }
}

fn check_size(clusters: usize) -> Result<(), InputError> {
    if clusters > limits::CLUSTERS {
        return Err(InputError::new(
            "the input",
            format!("has {clusters} clusters, past the limit of {}", limits::CLUSTERS),
        ));
    }
    Ok(())
}

/// A rollout's selectors. A malformed one is left for the rollout to report.
fn selectors(spec: &ClusterGroupUpgradeSpec) -> Vec<Selector> {
    let pairs = spec.cluster_selector.iter().map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let pairs = pairs.map(|(key, value)| Expression::Equal(key.into(), value.into()).into());
    pairs.chain(spec.cluster_label_selectors.iter().filter_map(|selector| selector.clone().try_into().ok())).collect()
}

/// The clusters that a selector picks by their `name` label.
pub(super) fn names_in(selector: &Selector) -> Vec<Name> {
    let names = selector.clone().into_iter().flat_map(|expression| match expression {
        Expression::Equal(key, value) if key == labels::CLUSTER_NAME => BTreeSet::from([value]),
        Expression::In(key, values) if key == labels::CLUSTER_NAME => values,
        _ => BTreeSet::new(),
    });
    names.map(Name::from).collect()
}

/// Legal labels with which the cluster `name` matches, if there are any. `turn` picks among the values allowed.
pub(super) fn labels_for(name: &str, selector: &Selector, turn: usize) -> Option<Labels> {
    let expressions = selector.clone().into_iter().collect_vec();
    let mut chosen = BTreeMap::from([(labels::CLUSTER_NAME.to_owned(), name.to_owned())]);
    for expression in &expressions {
        let (key, values) = match expression {
            Expression::Equal(key, value) => (key, vec![value.as_str()]),
            Expression::In(key, values) => (key, values.iter().map(String::as_str).collect()),
            Expression::Exists(key) => (key, vec!["", "made-up"]),
            _ => continue,
        };
        let on_key = expressions.iter().filter(|other| key_in(other) == key).collect_vec();
        let fits = |value: &&str| {
            let only = BTreeMap::from([(key.clone(), value.to_string())]);
            labels::check_key(key).and(labels::check_value(value)).is_ok() && on_key.iter().all(|e| e.matches(&only))
        };
        let values = values.into_iter().filter(fits).collect_vec();
        if let Some(index) = turn.checked_rem(values.len()) {
            chosen.entry(key.clone()).or_insert_with(|| values[index].to_owned());
        }
    }
    selector.matches(&chosen).then(|| chosen.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
}

fn key_in(expression: &Expression) -> &String {
    use Expression::*;
    let (In(key, _) | NotIn(key, _) | Equal(key, _) | NotEqual(key, _) | Exists(key) | DoesNotExist(key)) = expression;
    key
}
