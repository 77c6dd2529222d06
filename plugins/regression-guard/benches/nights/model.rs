//! A model of the host's sliding window, which asks the plugin's own code whether each site may start.

use std::{cmp::Reverse, collections::BinaryHeap};

use regression_guard::{
    judgement::{Admission, Rollout},
    labels, normal,
    settings::Settings,
    sites::{Site, Standing},
    slices::{FLEET, Slices},
};

use crate::{
    fleet::SITES,
    night::{Night, Played, TIMEOUT, WINDOW},
};

/// The guard is asked again at every failure, and after this many seconds if a ramp keeps a site back. The host asks at
/// every change, which would make the benchmark take hours. In between, each start takes one from the room of its slices.
const ASK_EVERY: u64 = 60;

/// Plays a night, with the guard or without.
pub fn play(night: &Night, is_guarded: bool) -> Played {
    let settings = Settings::default();
    let mut sites = vec![Site::WAITING; SITES];
    let (labels, _) = labels::useful(labels::shared(night.fleet.groups(), &sites, &settings), SITES);
    let rates = normal::rates(&labels, SITES, &night.earlier, settings.normal_failure_percent / 100.0);
    let slices = Slices::new(labels, SITES);
    let judge = |sites: &[Site]| {
        let (settings, slices, rates) = (&settings, &slices, &rates);
        Rollout { settings, sites, slices, rates, window: Some(WINDOW as u32), released: &[], resumed_at: None }.judge()
    };

    let (mut queue, mut endings) = (Vec::from_iter(0..SITES), BinaryHeap::new());
    let mut judgement = judge(&sites);
    judgement.rooms[FLEET].take_if(|_| !is_guarded);
    let (mut now, mut asked_at, mut was_held) = (0, 0, false);
    // The sites before `next` in the queue were kept back by the present judgement.
    let (mut next, mut is_ramping) = (0, false);
    loop {
        // A round ends with a write of the status. Until then the host counts its starts under the guard's claim.
        let (mut claimed, mut again_from) = (vec![], None);
        while endings.len() < WINDOW && next < queue.len() && judgement.rooms[FLEET] != Some(claimed.len() as u32) {
            let site = queue[next];
            match if is_guarded { judgement.admission(&slices, site) } else { Admission::Free } {
                Admission::Free => {}
                Admission::Within(limit) if claimed.len() < limit as usize => claimed.push(site),
                kept_back => {
                    is_ramping = is_ramping || !matches!(kept_back, Admission::SliceHeld(_));
                    again_from = again_from.or(matches!(kept_back, Admission::Within(_)).then_some(next));
                    next += 1;
                    continue;
                }
            }
            queue.remove(next);
            sites[site] = Site { standing: Standing::InFlight, started_at: Some(now * 1000), ..Site::WAITING };
            endings.push(Reverse((now + night.takes[site].unwrap_or(TIMEOUT), site)));
        }
        for slice in claimed.into_iter().flat_map(|site| slices.of(site)) {
            judgement.rooms[slice].iter_mut().for_each(|room| *room -= 1);
        }
        is_ramping |= judgement.rooms[FLEET] == Some(0);
        if let Some(first) = again_from {
            next = first;
            continue;
        }
        let Some(&Reverse((at, _))) = endings.peek() else { break };
        now = at;
        let mut has_failure = false;
        while let Some(&Reverse((_, site))) = endings.peek().filter(|first| first.0.0 == now) {
            endings.pop();
            has_failure |= night.takes[site].is_none();
            sites[site].standing = if night.takes[site].is_none() { Standing::Failed } else { Standing::Complete };
        }
        let is_due = has_failure || endings.is_empty() || (is_ramping && now >= asked_at + ASK_EVERY);
        // Once the rollout is held, the host asks no gate until a person resumes it.
        if is_guarded && is_due && judgement.failing.is_none() {
            (judgement, asked_at, next, is_ramping) = (judge(&sites), now, 0, false);
            was_held |= judgement.failing.is_some() || !judgement.held.is_empty();
        }
    }
    Played {
        started: sites.iter().map(|site| site.started_at.is_some()).collect(),
        seconds: now,
        was_held,
        is_rollout_held: judgement.failing.is_some(),
        named: judgement.held.iter().map(|finding| slices.selector(finding.slice)).collect(),
    }
}
