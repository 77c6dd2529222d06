//! A model of the host's sliding window, which asks the plugin's own code whether each site may start.

use std::{cmp::Reverse, collections::BinaryHeap};

use regression_guard::{
    judgement::{Admission, Judgement, Rollout},
    labels, normal,
    settings::Settings,
    sites::{Site, Standing},
    slices::Slices,
};

use crate::{
    fleet::SITES,
    night::{Night, Played, TIMEOUT, WINDOW},
};

/// The guard is asked again at every failure, and after this many seconds if a ramp keeps a site back. The host asks at
/// every change, which would make the benchmark take hours. In between, starts count against the claims, as in the host.
const ASK_EVERY: u64 = 60;

/// Plays a night, with the guard or without.
pub fn play(night: &Night, is_guarded: bool) -> Played {
    let settings = Settings::default();
    let mut sites = vec![Site { standing: Standing::Waiting, started_at: None }; SITES];
    let (labels, _) = labels::useful(labels::shared(night.fleet.groups(), &sites, &settings), SITES);
    let rates = normal::rates(&labels, &night.earlier, settings.normal_failure_percent / 100.0);
    let slices = Slices::new(labels, SITES);
    let judge = |sites: &[Site]| {
        let (settings, slices, rates) = (&settings, &slices, &rates);
        Rollout { settings, sites, slices, rates, window: Some(WINDOW as u32), released: &[], resumed_at: None }.judge()
    };

    let (mut queue, mut endings) = (Vec::from_iter(0..SITES), BinaryHeap::new());
    let (mut judgement, mut claimed) = (judge(&sites), vec![0; slices.count()]);
    let (mut now, mut asked_at, mut was_held) = (0, 0, false);
    // The sites before `next` in the queue were kept back by the present judgement.
    let (mut next, mut is_ramping) = (0, false);
    loop {
        while endings.len() < WINDOW && next < queue.len() {
            let site = queue[next];
            if is_guarded && !claim(&judgement, &slices, site, &mut claimed) {
                is_ramping = is_ramping || !matches!(judgement.admission(&slices, site), Admission::SliceHeld(_));
                next += 1;
                continue;
            }
            queue.remove(next);
            sites[site] = Site { standing: Standing::InFlight, started_at: Some(now * 1000) };
            endings.push(Reverse((now + night.takes[site].unwrap_or(TIMEOUT), site)));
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
            claimed.fill(0);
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

/// Takes a place under each of a site's claims, if it may start and each has one.
fn claim(judgement: &Judgement, slices: &Slices, site: usize, claimed: &mut [u32]) -> bool {
    let Admission::Within(limits) = judgement.admission(slices, site) else { return false };
    let has_places = limits.iter().all(|limit| claimed[limit.slice] < limit.room);
    limits.iter().filter(|_| has_places).for_each(|limit| claimed[limit.slice] += 1);
    has_places
}
