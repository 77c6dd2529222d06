//! The operators and catalogs that a policy asks for.

use serde_json::Value;

use super::{is_forbidden, literal};
use crate::{Key, Name, items, labels, olm::AT_LATEST_KNOWN, policy::raw::is_templated};

/// What a policy asks of the Operator Lifecycle Manager.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Operators {
    /// The images of CatalogSources.
    pub indexes: Vec<String>,
    /// What Subscriptions and OperatorPolicies ask for, each as `<package>:<channel>`.
    pub packages: Vec<String>,
    /// The objects that leave their image, package or channel to a template or a default, each as its kind and name.
    pub vague: Vec<String>,
    /// The CatalogSources that it sets.
    pub catalogs: Vec<Catalog>,
    /// What it asks of each operator.
    pub wanted: Vec<Operator>,
}

/// A CatalogSource that a policy sets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Catalog {
    /// Its namespace and name.
    pub key: Key,
    /// Its image, unless that is absent or templated.
    pub image: Option<String>,
}

/// What a Subscription or an OperatorPolicy asks of one operator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operator {
    /// Its Subscription. A part that is templated, or left to the cluster, is empty.
    pub subscription: Key,
    /// Its package; empty if that is not given.
    pub package: Name,
    /// The CatalogSource that it comes from, if that is given.
    pub catalog: Option<Key>,
    /// The ClusterServiceVersions that may be installed; none if any may.
    pub pins: Vec<Name>,
    /// Whether the policy's verdict rests on the Subscription's status.
    pub checks_status: bool,
    /// Whether it is non-compliant while an update is pending.
    pub wants_latest: bool,
}

/// Stands in for a pin that only the cluster can render. No version is known to come before it.
const TEMPLATED_PIN: &str = "a templated version";

impl Operators {
    /// Takes in an object that a ConfigurationPolicy asks for.
    pub(super) fn add_object(&mut self, object: &Value) {
        let is_olms = object["apiVersion"].as_str().is_some_and(|version| version.starts_with("operators.coreos.com/"));
        let (key, spec, status) =
            (key(object, "/metadata/namespace", "/metadata/name"), &object["spec"], &object["status"]);
        // An object without a spec only has its status checked.
        let has_spec = object.get("spec").is_some();
        match object["kind"].as_str().filter(|_| is_olms) {
            Some("CatalogSource") if has_spec => {
                let image = literal(spec, "/image");
                match &image {
                    Some(image) => self.indexes.push(image.clone()),
                    None => self.note_vague(object),
                }
                self.catalogs.extend(is_whole(&key).then_some(Catalog { key, image }));
            }
            Some("Subscription") => {
                if has_spec {
                    self.add_package(object, spec);
                }
                self.wanted.push(Operator {
                    pins: pins(status["installedCSV"].as_str()),
                    checks_status: !status.is_null(),
                    wants_latest: status["state"] == AT_LATEST_KNOWN,
                    ..Operator::new(key, spec)
                });
            }
            _ => {}
        }
    }

    /// Takes in an OperatorPolicy. The Subscription that it makes has the name of its package.
    pub(super) fn add_operator_policy(&mut self, policy: &Value) {
        let (spec, subscription) = (&policy["spec"], &policy["spec"]["subscription"]);
        if is_forbidden(spec) {
            return;
        }
        self.add_package(policy, subscription);
        let pins = pins(items(&spec["versions"]).iter().filter_map(Value::as_str));
        self.wanted.push(Operator {
            checks_status: true,
            wants_latest: pins.is_empty() && spec["upgradeApproval"] == "Automatic",
            pins,
            ..Operator::new(key(subscription, "/namespace", "/name"), subscription)
        });
    }

    fn add_package(&mut self, object: &Value, spec: &Value) {
        match literal(spec, "/name").zip(literal(spec, "/channel")) {
            Some((package, channel)) => self.packages.push(format!("{package}:{channel}")),
            None => self.note_vague(object),
        }
    }

    fn note_vague(&mut self, object: &Value) {
        let [kind, name] = ["/kind", "/metadata/name"].map(|field| literal(object, field).unwrap_or_default());
        self.vague.push(format!("{kind} {name}"));
    }
}

impl Operator {
    fn new(subscription: Key, spec: &Value) -> Operator {
        Operator {
            subscription,
            package: literal(spec, "/name").unwrap_or_default().into(),
            catalog: Some(key(spec, "/sourceNamespace", "/source")).filter(is_whole),
            pins: vec![],
            checks_status: false,
            wants_latest: false,
        }
    }

    /// Its Subscription, if the policy says which that is.
    pub fn known_subscription(&self) -> Option<&Key> {
        Some(&self.subscription).filter(|key| is_whole(key))
    }
}

/// One entry may hold several names, between commas.
fn pins<'a>(entries: impl IntoIterator<Item = &'a str>) -> Vec<Name> {
    let entries = entries.into_iter().map(|entry| if is_templated(entry) { TEMPLATED_PIN } else { entry });
    entries.flat_map(|entry| entry.split(',')).map(str::trim).filter(|name| !name.is_empty()).map(Name::new).collect()
}

/// A part that no object could have is left empty, since views are made from these.
fn key(object: &Value, namespace: &str, name: &str) -> Key {
    let part = |pointer| literal(object, pointer).filter(|text| labels::is_subdomain(text)).unwrap_or_default();
    Key::new(part(namespace), part(name))
}

fn is_whole(key: &Key) -> bool {
    !key.namespace.is_empty() && !key.name.is_empty()
}
