//! What must be compliant before a policy is applied, in each of the forms that OCM takes.

use serde::Deserialize;
use serde_json::Value;

use crate::{Key, Name, items};

/// An entry of `spec.dependencies`, or of a template's `extraDependencies`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Dependency {
    kind: Option<Name>,
    name: Name,
    namespace: Name,
    compliance: Option<Name>,
}

/// A dependency that names no policy, and stands for some all the same.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Indirect {
    /// Every policy in a PolicySet.
    Set(Key),
    /// The policy that has this template.
    Template {
        /// The template's kind, such as `ConfigurationPolicy`.
        kind: Name,
        /// Its name.
        name: Name,
    },
}

/// The policies, and all else, that a policy in `home` or one of its templates needs to be compliant.
pub(super) fn read(home: &Name, listed: Vec<Dependency>, templates: &[Value]) -> (Vec<Key>, Vec<Indirect>) {
    let extra = templates.iter().flat_map(|template| items(&template["extraDependencies"]));
    let all = listed.into_iter().chain(extra.filter_map(|entry| Dependency::deserialize(entry).ok()));
    let (mut policies, mut indirect) = (vec![], vec![]);
    // One that waits for another state is not helped by the enforcement of what it names.
    for Dependency { kind, name, namespace, .. } in all.filter(|it| it.compliance.iter().all(|it| it == "Compliant")) {
        let key = Key::new(if namespace.is_empty() { home.clone() } else { namespace }, name.clone());
        match kind.as_deref().unwrap_or("Policy") {
            // A name with one dot is that of a child policy, whatever namespace is given.
            "Policy" => policies.push(match name.split_once('.') {
                Some((namespace, name)) if !name.contains('.') => Key::new(namespace, name),
                _ => key,
            }),
            "PolicySet" => indirect.push(Indirect::Set(key)),
            kind => indirect.push(Indirect::Template { kind: kind.into(), name }),
        }
    }
    (policies, indirect)
}
