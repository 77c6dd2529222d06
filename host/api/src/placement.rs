//! What Tranche reads of the objects with which users bind policies to clusters.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Expression, ParseExpressionError};
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    Kind, Labels, Name,
    cluster::{Cluster, LooseCondition, LooseStatus},
    condition::Truth,
    labels,
    object::{Parts, parse_part},
};

/// The label that puts a cluster in a ManagedClusterSet that has no label selector.
pub const CLUSTER_SET: &str = "cluster.open-cluster-management.io/clusterset";

/// What one of those objects says. None of them is a rollout's own.
#[derive(Clone, Debug, PartialEq)]
pub enum Spec {
    /// A Placement.
    Placement(Placement),
    /// A PlacementRule.
    Rule(Rule),
    /// A PlacementBinding.
    Binding(Binding),
    /// A PolicySet, with the names of its policies.
    PolicySet(Vec<Name>),
    /// A ManagedClusterSet, with the selector of its clusters.
    ClusterSet(Selector),
    /// A ManagedClusterSetBinding, with its set if it is `Bound`.
    ClusterSetBinding(Option<Name>),
    /// An object whose fields have the wrong types.
    Unreadable,
}

impl Spec {
    pub(crate) fn read(kind: Kind, parts: &Parts, json: &str) -> Spec {
        fn spec<T: DeserializeOwned>(parts: &Parts) -> Option<T> {
            parse_part("spec", parts.spec).ok()
        }
        let read = match kind {
            Kind::Placement => spec(parts).map(Spec::Placement),
            Kind::PlacementRule => spec(parts).map(Spec::Rule),
            // A binding has no spec: its fields are at the top level.
            Kind::PlacementBinding => serde_json::from_str(json).ok().map(Spec::Binding),
            Kind::PolicySet => spec(parts).map(|set: PolicySet| Spec::PolicySet(set.policies)),
            Kind::ManagedClusterSet => {
                spec(parts).map(|set: ClusterSet| Spec::ClusterSet(set.selector(&parts.metadata.name)))
            }
            Kind::ManagedClusterSetBinding => {
                let is_bound = LooseStatus::condition(parts, "Bound").is_some_and(|bound| bound.status == "True");
                spec(parts).map(|it: ClusterSetBinding| Spec::ClusterSetBinding(is_bound.then_some(it.cluster_set)))
            }
            _ => None,
        };
        read.unwrap_or(Spec::Unreadable)
    }
}

/// A label selector. The empty one matches everything.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Option<LabelSelector>")]
pub struct Selector(Vec<Expression>);

impl TryFrom<Option<LabelSelector>> for Selector {
    type Error = ParseExpressionError;

    fn try_from(selector: Option<LabelSelector>) -> Result<Self, Self::Error> {
        Ok(Selector(kube::core::Selector::try_from(selector.unwrap_or_default())?.into_iter().collect()))
    }
}

impl From<Selector> for kube::core::Selector {
    fn from(selector: Selector) -> Self {
        selector.0.into_iter().collect()
    }
}

impl Selector {
    /// Whether it matches these labels. kube's own test would need a copy of every cluster's labels.
    pub fn matches(&self, labels: &Labels) -> bool {
        let value = |key: &String| labels.get(key.as_str()).map(Name::as_str);
        self.0.iter().all(|expression| match expression {
            Expression::In(key, values) => value(key).is_some_and(|value| values.contains(value)),
            Expression::NotIn(key, values) => value(key).is_none_or(|value| !values.contains(value)),
            Expression::Equal(key, wanted) => value(key) == Some(wanted),
            Expression::NotEqual(key, other) => value(key) != Some(other),
            Expression::Exists(key) => value(key).is_some(),
            Expression::DoesNotExist(key) => value(key).is_none(),
        })
    }
}

/// A taint of a ManagedCluster with the effect `NoSelect`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[allow(missing_docs, reason = "each is the OCM field of that name")]
pub struct Taint {
    pub key: Name,
    pub value: Name,
    effect: Name,
}

impl Taint {
    /// Whether it takes a cluster out of a Placement that has selected it. If not, it only keeps it out of new ones.
    pub(crate) fn removes_cluster(&self) -> bool {
        self.effect == "NoSelect"
    }

    /// `PreferNoSelect` keeps no cluster out of anything.
    pub(crate) fn read_all(cluster: &Parts) -> Vec<Taint> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct ClusterSpec {
            taints: Vec<Taint>,
        }
        let spec = parse_part::<ClusterSpec>("spec", cluster.spec).unwrap_or_default();
        spec.taints.into_iter().filter(|taint| taint.removes_cluster() || taint.effect == "NoSelectIfNew").collect()
    }
}

/// The spec of a Placement.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Placement {
    /// The only ManagedClusterSets that it selects from, if it names any.
    pub cluster_sets: Vec<Name>,
    predicates: Vec<Predicate>,
    tolerations: Vec<Toleration>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Predicate {
    required_cluster_selector: ClusterSelector,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClusterSelector {
    label_selector: Selector,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Toleration {
    key: Name,
    operator: Name,
    value: Name,
    effect: Name,
    toleration_seconds: Option<i64>,
}

impl Placement {
    /// Whether a predicate matches the cluster's labels. Claims and CEL expressions are taken to match.
    pub fn matches(&self, cluster: &Cluster) -> bool {
        let mut selectors = self.predicates.iter().map(|it| &it.required_cluster_selector.label_selector);
        self.predicates.is_empty() || selectors.any(|selector| selector.matches(&cluster.labels))
    }

    /// Whether it tolerates a taint for good. A toleration with `tolerationSeconds` runs out, so it does not count.
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|it| {
            (it.key.is_empty() || it.key == taint.key)
                && (it.effect.is_empty() || it.effect == taint.effect)
                && (it.operator == "Exists" || it.value == taint.value)
                && it.toleration_seconds.is_none()
        })
    }
}

/// The spec of a PlacementRule. Taints and cluster sets mean nothing to one.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "RuleFields")]
pub struct Rule {
    /// What it asks of a cluster's labels.
    pub selector: Selector,
    cluster_conditions: Vec<LooseCondition>,
    cluster_replicas: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RuleFields {
    clusters: Vec<TypedReference>,
    cluster_selector: Selector,
    cluster_conditions: Vec<LooseCondition>,
    cluster_replicas: Option<i64>,
}

/// A list of names replaces the selector, and a rule with neither matches every cluster.
impl From<RuleFields> for Rule {
    fn from(RuleFields { clusters, cluster_selector, cluster_conditions, cluster_replicas }: RuleFields) -> Rule {
        let named =
            Expression::In(labels::CLUSTER_NAME.into(), clusters.iter().map(|it| it.name.to_string()).collect());
        let selector = if clusters.is_empty() { cluster_selector } else { Selector(vec![named]) };
        Rule { selector, cluster_conditions, cluster_replicas }
    }
}

impl Rule {
    /// Whether it matches the cluster, its conditions aside.
    pub fn matches(&self, cluster: &Cluster) -> bool {
        self.cluster_replicas != Some(0) && self.selector.matches(&cluster.labels)
    }

    /// Whether its conditions leave the cluster out for being unavailable.
    pub fn excludes_as_unavailable(&self, cluster: &Cluster) -> bool {
        let asks = |it: &LooseCondition| it.type_ == crate::cluster::AVAILABLE && it.status == "True";
        cluster.available != Truth::True && self.cluster_conditions.iter().any(asks)
    }
}

/// The fields of a PlacementBinding.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Binding {
    placement_ref: TypedReference,
    subjects: Vec<TypedReference>,
    sub_filter: Name,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct TypedReference {
    kind: Name,
    name: Name,
}

impl Binding {
    /// The Placement or PlacementRule that it names.
    pub fn placement(&self) -> (Kind, &Name) {
        let is_rule = self.placement_ref.kind == "PlacementRule";
        (if is_rule { Kind::PlacementRule } else { Kind::Placement }, &self.placement_ref.name)
    }

    /// The policies and PolicySets that it binds. A restricted binding binds none: it only narrows what others bind.
    pub fn subjects(&self) -> impl Iterator<Item = (Kind, &Name)> {
        let subjects = self.subjects.iter().filter(|_| self.sub_filter != "restricted");
        subjects.map(|it| (if it.kind == "PolicySet" { Kind::PolicySet } else { Kind::Policy }, &it.name))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PolicySet {
    policies: Vec<Name>,
}

/// The spec of a ManagedClusterSet.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterSet {
    cluster_selector: ClusterSetSelector,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClusterSetSelector {
    selector_type: Name,
    label_selector: Option<Selector>,
}

impl ClusterSet {
    /// The selector of the clusters in the set of this name.
    pub fn selector(self, name: &str) -> Selector {
        let ClusterSetSelector { selector_type, label_selector } = self.cluster_selector;
        let names = match (selector_type.as_str(), label_selector) {
            ("LabelSelector", Some(selector)) => return selector,
            // Here an absent selector matches nothing.
            ("LabelSelector", None) => [].into(),
            _ => [name.into()].into(),
        };
        Selector(vec![Expression::In(CLUSTER_SET.into(), names)])
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClusterSetBinding {
    cluster_set: Name,
}
