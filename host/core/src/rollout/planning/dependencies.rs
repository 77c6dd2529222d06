//! Checks that no policy is listed before one that it depends on. It would stay Pending until its cluster timed out.

use tranche_api::{Key, Kind, policy::Indirect};

use crate::{
    hub::Topic,
    rollout::{contents::Found, context::Context, reason::ValidationError},
};

pub fn check_order(cx: &mut Context, policies: &[&Found]) -> Result<(), ValidationError> {
    for (index, policy) in policies.iter().enumerate() {
        let (so_far, later) = policies.split_at(index + 1);
        let mut needed = policy.root.definition.dependencies.clone();
        for dependency in &policy.root.definition.indirect_dependencies {
            match dependency {
                Indirect::Set(set) => {
                    cx.watch(Topic::Object(Kind::PolicySet, set.clone()));
                    needed.extend(cx.hub.members_of_set(set));
                }
                Indirect::Template { kind, name } => {
                    // Policies for different groups of clusters may give their templates the same name.
                    let has_it = |other: &&&Found| {
                        other.root.definition.texts.iter().any(|text| text.kind == *kind && text.name == *name)
                    };
                    needed.extend(so_far.iter().chain(later).find(has_it).map(|other| other.key.clone()));
                }
            }
        }
        add_dependencies_of(cx, &mut needed, policies);
        if let Some(on) = later.iter().find(|other| needed.contains(&other.key)) {
            return Err(ValidationError::Dependency { policy: policy.key.name.clone(), on: on.key.name.clone() });
        }
    }
    Ok(())
}

/// A policy that is not rolled out stays Pending in its turn, until what it depends on is Compliant.
fn add_dependencies_of(cx: &mut Context, needed: &mut Vec<Key>, rolled_out: &[&Found]) {
    let mut next = 0;
    while let Some(key) = needed.get(next).cloned() {
        next += 1;
        if rolled_out.iter().all(|policy| policy.key != key) {
            let further = cx.hub.roots.get(&key).into_iter().flat_map(|root| &root.definition.dependencies);
            needed.extend(further.filter(|other| !needed.contains(other)).cloned().collect::<Vec<_>>());
            cx.watch(Topic::Policy(key.name));
        }
    }
}
