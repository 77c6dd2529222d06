//! What `freeze` and `unfreeze` would do.

use std::collections::BTreeSet;

use itertools::Itertools;
use tranche_api::{
    Key, Labels, Name, Time,
    steering::{Request, RequestSpec, Verb},
};

use super::{
    Decision, HubState, NewRequest, Note, Refused, Requester, RolloutStatus, SiteSelector, Summary, every_site,
};
use crate::{
    rollout::{HoldReason, SiteStatus},
    steering::{Freezes, lifting},
};

pub(super) fn freeze(
    selector: Option<&SiteSelector>,
    until: Option<Time>,
    from: &Requester,
    hub: HubState,
) -> Result<Decision, Refused> {
    if let Some(until) = until.filter(|until| *until <= from.now) {
        return Err(Refused::Past(until));
    }
    if let Some(selector) = selector.filter(|selector| !hub.fleet.all().any(|site| selector.matches(&site.labels))) {
        return Err(Refused::NoClusterMatches(selector.to_string()));
    }
    let is_same = |it: &&Request| has_selector(it, selector) && it.spec.until == until && from.repeats(it);
    if hub.requests.freezes(from.now).0.iter().any(is_same) {
        return Ok(Decision::default());
    }
    let details = RequestSpec { selector: selector.map(|it| it.terms().clone()), until, ..RequestSpec::default() };
    let (sites, rollouts) = waiting(hub, from.now, |labels| selector.is_none_or(|it| it.matches(labels)));
    let request = Some(NewRequest::new(Verb::Freeze, Key::default(), from, details));
    Ok(Decision { request, sites, held: rollouts.iter().map(Summary::key).collect(), ..Decision::default() })
}

pub(super) fn unfreeze(selector: Option<&SiteSelector>, from: &Requester, hub: HubState) -> Result<Decision, Refused> {
    let is_meant = |freeze: &&Request| selector.is_none() || has_selector(freeze, selector);
    let details = lifting(hub.requests.unlifted_freezes().filter(is_meant));
    let (lifted, left): (Vec<_>, Vec<_>) = hub.requests.freezes(from.now).0.into_iter().partition(is_meant);
    if details.lifts.is_empty() {
        let others = left.iter().map(|freeze| freeze.selector_text()).unique().collect();
        return selector
            .map_or(Ok(Decision::default()), |it| Err(Refused::NoSuchFreeze { asked: it.to_string(), others }));
    }
    let (lifted, left) = (Freezes(lifted), Freezes(left));
    let (sites, rollouts) = waiting(hub, from.now, |labels| lifted.on(labels).is_some() && left.on(labels).is_none());
    let request = NewRequest::new(Verb::Unfreeze, Key::default(), from, details);
    Ok(Decision {
        request: Some(request),
        sites,
        released: rollouts.iter().filter(|it| goes_on_once_unfrozen(it)).map(Summary::key).collect(),
        notes: (!left.0.is_empty()).then_some(Note::OtherFreezes(left.0.len())).into_iter().collect(),
        ..Decision::default()
    })
}

/// Whether nothing but a freeze is known to stop a rollout.
fn goes_on_once_unfrozen(rollout: &Summary) -> bool {
    let is_blocked = ["MissingBlockingCR", "IncompleteBlockingCR"].contains(&rollout.reason.as_str());
    let has_other_hold = rollout.hold.as_ref().is_some_and(|hold| hold.reason != HoldReason::Frozen.name());
    !(rollout.is_paused || is_blocked || has_other_hold || rollout.phase == RolloutStatus::Invalid)
}

fn has_selector(freeze: &Request, selector: Option<&SiteSelector>) -> bool {
    match (&freeze.spec.selector, selector) {
        (Some(own), Some(selector)) => selector.is_same_as(own),
        (own, selector) => own.is_none() && selector.is_none(),
    }
}

/// The sites that have yet to start and whose labels fit, and the rollouts that they wait in.
fn waiting(hub: HubState, now: Time, fits: impl Fn(&Labels) -> bool) -> (Vec<Name>, Vec<Summary>) {
    let (mut sites, mut rollouts, none) = (BTreeSet::new(), vec![], Labels::new());
    for cgu in hub.cgus.iter().filter(|cgu| !Summary::has_ended(cgu)) {
        let summary = Summary::with_requests(cgu, hub.requests, now);
        let own = every_site(cgu).into_iter().filter(|site| site.status == SiteStatus::Waiting).map(|site| site.name);
        let own = own.filter(|name| fits(hub.fleet.get(name).map_or(&none, |site| &site.labels))).collect_vec();
        rollouts.extend((!own.is_empty()).then_some(summary));
        sites.extend(own);
    }
    rollouts.sort_by_key(Summary::key);
    (sites.into_iter().collect(), rollouts)
}
