//! The one place where what a plugin does is held against what it was granted.

use tranche_api::{
    Name,
    labels::{self, SyntaxError},
    plugin::Grants,
};

use crate::hook::{Change, Field};

/// Something that a plugin wants to do.
#[derive(Clone, Copy, Debug)]
pub enum Act<'a> {
    /// Change a label or annotation of a cluster that it was called about.
    Change(&'a Change),
    /// Add this cluster to a selection.
    AddCluster(&'a str),
    /// Put conditions of its own on the rollout.
    Report,
}

/// Why a plugin may not do something.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Denial {
    /// The Plugin lacks a grant.
    #[error("{what} is not granted: the Plugin needs it in spec.grants.{grant}")]
    NotGranted {
        /// What was tried.
        what: String,
        /// The grant that would allow it.
        grant: &'static str,
    },
    /// The API server would refuse it.
    #[error(transparent)]
    Illegal(#[from] SyntaxError),
    /// Changing a cluster's `name` label would enforce policies on the wrong cluster, or on none.
    #[error("the label \"name\" cannot be changed, since Placements select clusters by it: use another key")]
    NameLabel,
    /// The cluster is none of the call's business.
    #[error("cluster {0} is not one that this action was called about")]
    OtherCluster(Name),
}

/// Checks one act.
pub fn check(grants: &Grants, act: Act) -> Result<(), Denial> {
    match act {
        Act::Change(change) => check_change(grants, change),
        Act::AddCluster(name) => require(grants.add_clusters, "addClusters", || format!("adding cluster {name}")),
        Act::Report => require(grants.conditions, "conditions", || "reporting conditions".into()),
    }
}

fn check_change(grants: &Grants, Change { field, key, value }: &Change) -> Result<(), Denial> {
    let covers = |prefixes: &[Name]| prefixes.iter().any(|prefix| key.starts_with(prefix.as_str()));
    match field {
        Field::Label if key == labels::CLUSTER_NAME => Err(Denial::NameLabel),
        Field::Label => {
            labels::check_key(key)?;
            labels::check_value(value.as_deref().unwrap_or_default())?;
            require(covers(&grants.labels), "labels", || format!("the label {key:?}"))
        }
        Field::Annotation => {
            labels::check_annotation_key(key)?;
            require(covers(&grants.annotations), "annotations", || format!("the annotation {key:?}"))
        }
    }
}

fn require(granted: bool, grant: &'static str, what: impl FnOnce() -> String) -> Result<(), Denial> {
    if granted { Ok(()) } else { Err(Denial::NotGranted { what: what(), grant }) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(grants: &Grants, field: Field, key: &str, value: &str) -> Result<(), Denial> {
        check(grants, Act::Change(&Change { field, key: key.into(), value: Some(value.into()) }))
    }

    #[test]
    fn a_prefix_grants_its_own_field_and_keys_only() {
        let grants = Grants { labels: vec!["example.com/".into()], ..Grants::default() };
        assert_eq!(set(&grants, Field::Label, "example.com/a", "b"), Ok(()));
        assert_eq!(
            set(&grants, Field::Label, "example.org/a", "b").unwrap_err().to_string(),
            "the label \"example.org/a\" is not granted: the Plugin needs it in spec.grants.labels"
        );
        assert!(matches!(set(&grants, Field::Annotation, "example.com/a", "b"), Err(Denial::NotGranted { .. })));
    }

    #[test]
    fn no_grant_covers_the_name_label_or_an_illegal_value() {
        let grants = Grants { labels: vec!["".into()], ..Grants::default() };
        assert_eq!(set(&grants, Field::Label, "name", "b"), Err(Denial::NameLabel));
        assert_eq!(set(&grants, Field::Label, "a", "b c"), Err(SyntaxError::Value("b c".into()).into()));
    }
}
