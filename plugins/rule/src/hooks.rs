//! What each hook answers. A rule that has no value never lets a site through, and never drops one.

use std::{cmp::Ordering, sync::Arc};

use cel::Value;
use tranche_sdk::{Condition, Decision, Point, Problem, Result, Selection, Subject};

use crate::{
    evaluate::Scope,
    host::Host,
    library,
    rules::{Failure, Rule, Rules},
    settings::{List, Otherwise, Settings},
};

pub fn validate(settings: &Settings, host: Arc<dyn Host>) -> Vec<Problem> {
    let problems = Rules::compile(settings, &List::ALL, host).err().unwrap_or_default();
    problems.into_iter().map(|Problem { field, message }| Problem { field: format!("rule {field}"), message }).collect()
}

/// `None` if the lists are empty, which costs no more than reading the settings.
///
/// A Plugin's own settings can be edited after a rollout was validated, so there may be a problem even now.
fn compile<'a>(settings: &'a Settings, lists: &[List], host: Arc<dyn Host>) -> Result<Option<Rules<'a>>> {
    if lists.iter().all(|list| settings.entries(*list).is_empty()) {
        return Ok(None);
    }
    let first = |problems: Vec<Problem>| format!("{}: {}", problems[0].field, problems[0].message);
    Ok(Some(Rules::compile(settings, lists, host).map_err(first)?))
}

pub fn select(settings: &Settings, host: Arc<dyn Host>, candidates: Vec<String>) -> Result<Selection> {
    let Some(rules) = compile(settings, &[List::Select, List::Order], host)? else { return Ok(candidates.into()) };
    let keys: Vec<&Rule> = rules.of(List::Order).collect();
    let (mut kept, mut dropped) = (Vec::<(Vec<Value>, String)>::new(), vec![]);
    for site in candidates {
        let scope = rules.scope(Some(&site));
        let at_site = |failure: Failure| format!("{failure} (for {site})");
        match rules.first_unmet(List::Select, &scope).map_err(at_site)? {
            Some(rule) => dropped.push((site.clone(), rule.objection(&scope).map_err(at_site)?)),
            None => {
                let values = sort_keys(&keys, &scope, kept.first().map(|(first, _)| &first[..])).map_err(at_site)?;
                kept.push((values, site));
            }
        }
    }
    kept.sort_by(|(left, _), (right, _)| {
        let by_key = keys.iter().zip(left.iter().zip(right)).filter_map(|(key, (left, right))| {
            library::order(left, right).map(|order| if key.entry.descending { order.reverse() } else { order })
        });
        by_key.fold(Ordering::Equal, Ordering::then)
    });
    Ok(Selection { clusters: kept.into_iter().map(|(_, site)| site).collect(), dropped })
}

/// A site's keys. Each can be ordered against that of the first site, and so against those of all others.
fn sort_keys(keys: &[&Rule], scope: &Scope, first: Option<&[Value]>) -> Result<Vec<Value>, Failure> {
    let value = |(place, key): (usize, &&Rule)| {
        let value = key.value(scope)?;
        let other = first.map_or(&value, |first| &first[place]);
        if library::order(&value, other).is_some() {
            return Ok(value);
        }
        let (own, other) = (library::type_name(&value), library::type_name(other));
        Err(key.failure(&format!("it gives {own}, which cannot be ordered against {other}")))
    };
    keys.iter().enumerate().map(value).collect()
}

pub fn gate(settings: &Settings, host: Arc<dyn Host>, point: &Point, subjects: &[Subject]) -> Result<Vec<Decision>> {
    let list = match point {
        Point::RolloutGate => List::RolloutGate,
        Point::BatchGate => List::BatchGate,
        Point::ClusterGate => List::ClusterGate,
        Point::FlightGate => List::FlightGate,
        Point::CompletionGate => List::CompletionGate,
        other => return Err(format!("there are no rules for {}", other.name()).into()),
    };
    let Some(rules) = compile(settings, &[list], host)? else { return Ok(vec![Decision::allow(); subjects.len()]) };
    let decide = |subject: &Subject| match decide(&rules, list, &rules.scope(subject.cluster.as_deref())) {
        Ok(decision) => Ok(decision),
        // To go on with the other subjects would run into the call's time limit, whose error names no rule.
        Err(failure) if failure.is_endless => Err(failure.message.into()),
        Err(failure) => Ok(Decision::wait(failure.message)),
    };
    subjects.iter().map(decide).collect()
}

fn decide(rules: &Rules, list: List, scope: &Scope) -> Result<Decision, Failure> {
    let Some(rule) = rules.first_unmet(list, scope)? else { return Ok(Decision::allow()) };
    Ok(match rule.entry.otherwise {
        Otherwise::Wait => Decision::wait(rule.objection(scope)?),
        Otherwise::Refuse => Decision::refuse(rule.objection(scope)?),
    })
}

pub fn report(settings: &Settings, host: Arc<dyn Host>) -> Result<Vec<Condition>> {
    let Some(rules) = compile(settings, &[List::Conditions], host)? else { return Ok(vec![]) };
    let scope = rules.scope(None);
    let condition = |rule: &Rule| {
        let found = rule.holds(&scope).and_then(|holds| {
            Ok((holds, if holds { rule.message(&scope, &rule.source()) } else { rule.objection(&scope) }?))
        });
        let (status, reason, message) = match found {
            Ok((true, message)) => (Some(true), "RuleMet", message),
            Ok((false, message)) => (Some(false), "RuleNotMet", message),
            Err(failure) => (None, "RuleFailed", failure.message),
        };
        Condition { type_: rule.entry.name.clone(), status, reason: reason.into(), message }
    };
    Ok(rules.of(List::Conditions).map(condition).collect())
}
