//! Decides which of the listed policies are rolled out and which are only checked, and validates them together.

use itertools::{Either, Itertools};
use tranche_api::{Name, policy::Release};

use super::dependencies;
use crate::{
    compliance::Compliance,
    hook::Point,
    rollout::{
        contents::{self, Found},
        context::Context,
        plugins::chain,
        reason::ValidationError,
    },
};

/// Finds the listed policies, and records which of them are rolled out and which only checked.
pub fn choose(cx: &mut Context, selected: &[Name]) -> Result<(), ValidationError> {
    let (hub, now) = (cx.hub, cx.now);
    let found = contents::find_policies(cx, selected)?;
    let has = |found: &Found, is_wanted: fn(Compliance) -> bool| {
        let policy = hub.policy(&found.key);
        policy.is_some_and(|policy| selected.iter().any(|cluster| is_wanted(policy.compliance(cluster, now))))
    };
    let is_needed = |policy: &Found| policy.contents.checks_status || has(policy, |it| it != Compliance::Proven);
    // Enforcing one policy can undo another, and a completion gate must hear of that. So none is left out then.
    let is_gated = chain::is_binding_at(cx, Point::CompletionGate) && found.iter().any(is_needed);
    // For the same reason, none is left out after one that is owed, if its children can answer anew.
    let first_owed = found.iter().position(|policy| has(policy, Compliance::is_owed));
    let (needed, compliant): (Vec<_>, Vec<_>) = found.iter().enumerate().partition_map(|(index, policy)| {
        let may_be_undone = first_owed.is_some_and(|first| first < index) && hub.has_reports(&policy.key);
        if is_gated || may_be_undone || is_needed(policy) { Either::Left(policy) } else { Either::Right(policy) }
    });
    cx.state.policies = needed.iter().map(|policy| policy.key.clone()).collect();
    cx.state.compliant_before = compliant.iter().map(|policy| policy.key.name.clone()).collect();
    cx.state.checked = contents::bound_but_not_rolled_out(cx, selected);
    cx.state.content = needed
        .iter()
        .filter(|policy| !policy.contents.subscriptions.is_empty())
        .filter_map(|p| Some((p.key.name.clone(), serde_json::to_string(&p.contents.subscriptions).ok()?)))
        .collect();

    check_releases(&needed)?;
    // A policy that holds everywhere keeps nothing that depends on it waiting.
    dependencies::check_order(
        cx,
        &needed.iter().copied().filter(|policy| is_gated || is_needed(policy)).collect_vec(),
    )?;
    let bad_soaks = needed.iter().filter_map(|policy| contents::soak(&policy.key, policy.root).err()).collect_vec();
    if bad_soaks.is_empty() { Ok(()) } else { Err(ValidationError::Spec(bad_soaks)) }
}

/// Two enforced policies that disagree on the release would pull a cluster back and forth.
fn check_releases(policies: &[&Found]) -> Result<(), ValidationError> {
    type Field = (&'static str, fn(&Release) -> &String);
    const FIELDS: [Field; 4] = [
        ("upstream", |r| &r.upstream),
        ("channel", |r| &r.channel),
        ("version", |r| &r.version),
        ("image", |r| &r.image),
    ];
    let releases = policies.iter().flat_map(|policy| &policy.contents.releases);
    let conflict = FIELDS.into_iter().find(|(_, get)| !releases.clone().map(get).filter(|v| !v.is_empty()).all_equal());
    conflict.map_or(Ok(()), |(field, _)| Err(ValidationError::ConflictingRelease(field)))
}
