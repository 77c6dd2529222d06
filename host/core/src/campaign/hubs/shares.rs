//! Divides a ring's size, its slots and its failure budget among the hubs.
//!
//! Every change costs a round trip and a patch of a hub's rollout, so a division stands for as long as it serves.

use itertools::{Itertools, izip};
use tranche_api::campaign::{CampaignStatus, Counts, HubState, RingGrant, RingPhase, RingStatus};

use crate::campaign::{
    promotion::failures,
    spec::{CheckedRing, CheckedSpec},
};

/// What is known of one hub's part of a ring.
struct Part {
    is_reporting: bool,
    counts: Counts,
    reserved: u32,
    granted: RingGrant,
}

/// The rings' grants for each hub of the status. While `is_failing`, only clusters that have failed before may start.
pub fn divide(spec: &CheckedSpec, status: &CampaignStatus, is_failing: bool) -> Vec<Vec<RingGrant>> {
    let mut grants = vec![vec![]; status.hubs.len()];
    for (ring, stored) in spec.rings.iter().zip(&status.rings) {
        let parts = status.hubs.iter().map(|hub| {
            let own = hub.rings.iter().find(|it| it.name == ring.name).cloned().unwrap_or_default();
            let granted = hub.grant.ring(&ring.name).cloned().unwrap_or_default();
            Part { is_reporting: hub.state == HubState::Reporting, counts: own.counts, reserved: own.reserved, granted }
        });
        let (parts, open) = (parts.collect_vec(), stored.phase != RingPhase::Pending);
        let sizes = sizes(ring, stored, status.counts.total + status.counts.skipped, &parts);
        let slots = slots(if open { ring.max_concurrency } else { 0 }, &parts, is_failing);
        let budgets = budgets(ring, stored, &parts).into_iter().map(|budget| budget.filter(|_| open && !is_failing));
        for (grants, count, max_concurrency, max_failures) in izip!(&mut grants, sizes, slots, budgets) {
            grants.push(RingGrant { name: ring.name.clone(), open, count, max_concurrency, max_failures });
        }
    }
    grants
}

/// `whole` in parts that go by the weights, and add up to it unless all those are 0.
fn apportion(whole: u32, weights: impl Iterator<Item = u32>) -> Vec<u32> {
    let weights = weights.map(u64::from).collect_vec();
    let (whole, sum) = (u64::from(whole), weights.iter().sum::<u64>().max(1));
    let mut parts = weights.iter().map(|weight| (whole * weight / sum) as u32).collect_vec();
    let left = whole - parts.iter().copied().map(u64::from).sum::<u64>();
    let by_remainder = (0..parts.len()).sorted_by_key(|at| std::cmp::Reverse(whole * weights[*at] % sum));
    by_remainder.filter(|at| weights[*at] > 0).take(left as usize).for_each(|at| parts[at] += 1);
    parts
}

/// How many clusters each hub chooses. Only what is lacking is added, so that no hub's choice is undone.
fn sizes(ring: &CheckedRing, stored: &RingStatus, fleet: u32, parts: &[Part]) -> Vec<u32> {
    let (Some(size), None, None) = (ring.size, stored.sound_since, stored.passed_at) else {
        return parts.iter().map(|part| part.granted.count).collect();
    };
    let kept = parts.iter().map(|part| part.granted.count.min(part.counts.candidates)).collect_vec();
    let (wanted, sum) = (size.of(fleet), kept.iter().sum::<u32>());
    if sum > wanted {
        return apportion(wanted, kept.into_iter());
    }
    let room =
        izip!(parts, &kept).map(|(part, kept)| if part.is_reporting { part.counts.candidates - kept } else { 0 });
    let more = apportion((wanted - sum).min(room.clone().sum()), room);
    izip!(kept, more).map(|(kept, more)| kept + more).collect()
}

/// How many clusters each hub may have in flight. A slot passes to another hub only once it is no longer reserved.
fn slots(whole: u32, parts: &[Part], is_failing: bool) -> Vec<u32> {
    let demand = |part: &Part| match part.is_reporting {
        true if is_failing => part.counts.due.min(part.counts.failed),
        true => part.counts.due,
        false => 0,
    };
    let silent: u32 = parts.iter().filter(|part| !part.is_reporting).map(|part| part.reserved).sum();
    let fair = apportion(whole.saturating_sub(silent), parts.iter().map(demand));
    // A hub with less than half of its due is worth taking slots from the others for.
    let is_short = |(part, fair): (&Part, &u32)| 2 * part.granted.max_concurrency < demand(part).min(*fair);
    let granted: u32 = parts.iter().map(|part| part.granted.max_concurrency).sum();
    let is_uneven = granted > whole || izip!(parts, &fair).any(is_short);

    let mut reserved: u32 = parts.iter().map(|part| part.reserved).sum();
    let slots = |(part, fair): (&Part, u32)| match part.granted.max_concurrency {
        own if !part.is_reporting => own.min(whole),
        _ if demand(part) == 0 => 0,
        own if own > fair && is_uneven => fair,
        own if own >= fair.min(demand(part)) => own,
        own => {
            let own = fair.min(whole.saturating_sub(reserved - part.reserved)).max(own);
            reserved += own.saturating_sub(part.reserved);
            own
        }
    };
    izip!(parts, fair).map(slots).collect()
}

/// How many of each hub's clusters may have failed: those that have, and a part of what is left of the budget.
fn budgets(ring: &CheckedRing, stored: &RingStatus, parts: &[Part]) -> Vec<Option<u32>> {
    let whole = ring.budget(&stored.counts, stored.accepted_failures);
    let unspent = |part: &Part| part.granted.max_failures?.checked_sub(part.counts.failed);
    let left = whole.saturating_sub(failures(stored));
    let promised: u32 = parts.iter().filter_map(unspent).sum();
    // It stands while the hubs have over half of what is left. Rounding down costs each of them less than one.
    let is_even = promised <= left && 2 * (promised + parts.len() as u32) > left;
    if is_even && parts.iter().all(|part| unspent(part).is_some() || !part.is_reporting) {
        return parts.iter().map(|part| part.granted.max_failures).collect();
    }
    let silent: u32 = parts.iter().filter(|part| !part.is_reporting).filter_map(unspent).sum();
    let weight = |part: &Part| if part.is_reporting { u64::from(part.counts.open()) } else { 0 };
    let (left, sum) = (u64::from(left.saturating_sub(silent)), parts.iter().map(weight).sum::<u64>().max(1));
    let budget = |part: &Part| match part.is_reporting {
        true => Some(part.counts.failed + (left * weight(part) / sum) as u32),
        false => part.granted.max_failures,
    };
    parts.iter().map(budget).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn part(due: u32, granted: u32, reserved: u32) -> Part {
        let granted = RingGrant { max_concurrency: granted, ..RingGrant::default() };
        Part { is_reporting: true, counts: Counts { due, ..Counts::default() }, reserved, granted }
    }

    #[test]
    fn parts_add_up_and_none_goes_to_a_weight_of_nothing() {
        assert_eq!(apportion(10, [1, 1, 1, 0].into_iter()), [4, 3, 3, 0]);
        assert_eq!(apportion(1, [0, 2, 5].into_iter()), [0, 0, 1]);
        assert_eq!(apportion(5, [0, 0].into_iter()), [0, 0]);
    }

    #[test]
    fn a_slot_passes_on_only_once_its_hub_has_confirmed_that_it_is_free() {
        assert_eq!(slots(10, &[part(50, 10, 10), part(50, 0, 0)], false), [5, 0]);
        assert_eq!(slots(10, &[part(50, 5, 8), part(50, 0, 0)], false), [5, 2]);
        assert_eq!(slots(10, &[part(50, 5, 5), part(50, 2, 2)], false), [5, 5]);
    }

    #[test]
    fn a_hub_that_has_more_in_flight_than_its_slots_gets_no_more_for_that() {
        assert_eq!(slots(10, &[part(50, 2, 5), part(50, 8, 8)], false), [2, 5]);
    }

    #[test]
    fn a_silent_hub_keeps_its_slots() {
        let silent = Part { is_reporting: false, ..part(0, 6, 6) };
        assert_eq!(slots(10, &[silent, part(50, 4, 4)], false), [6, 4]);
    }
}
