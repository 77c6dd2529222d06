//! How often each site may fail with a good release.

use tranche_sdk::results::EarlierRollout;

use crate::{evidence::Sample, labels::Label};

/// The fewest earlier results from which a value's rate is learnt.
const FEWEST_RESULTS: f64 = 50.0;

/// A value that failed more often than this met a bad release, and nothing is learnt from that.
const WORST_NORMAL: f64 = 0.2;

/// The [`Sample::log_ratio`], about 100 to 1, from which a rollout was a bad one beside the usual.
const UNUSUAL: f64 = 4.6;

/// For each of so many sites, the highest rate that is usual for any of its label values, and at least `least`.
pub fn rates(labels: &[Label], sites: usize, earlier: &[EarlierRollout], least: f64) -> Vec<f64> {
    let mut rates = vec![least; sites];
    if earlier.len() < 2 {
        return rates;
    }
    // Each rollout has a bit.
    let (mut had_turn, mut failed) = (vec![0_u16; sites], vec![0_u16; sites]);
    let earlier = &earlier[..earlier.len().min(u16::BITS as usize)];
    for (bit, rollout) in earlier.iter().enumerate() {
        rollout.complete.iter().chain(&rollout.failed).for_each(|site| had_turn[*site as usize] |= 1 << bit);
        rollout.failed.iter().for_each(|site| failed[*site as usize] |= 1 << bit);
    }
    // With no label, the whole fleet is the one kind of site.
    let everyone = labels.is_empty().then(|| Vec::from_iter(0..sites as u32));
    for sites in labels.iter().flat_map(|label| &label.values).map(|value| &value.sites).chain(&everyone) {
        let mut rollouts = vec![Sample::default(); earlier.len()];
        for site in sites {
            let (mut left, failed) = (had_turn[*site as usize], failed[*site as usize]);
            while left != 0 {
                let bit = left.trailing_zeros();
                rollouts[bit as usize].add(failed >> bit & 1 == 1, least);
                left &= left - 1;
            }
        }
        if let Some(rate) = usual_rate(rollouts, least).filter(|rate| *rate > least) {
            sites.iter().for_each(|at| rates[*at as usize] = rates[*at as usize].max(rate));
        }
    }
    rates
}

/// The rate that one value has had in these rollouts, less the bad ones. It is taken one standard error high, since an
/// estimate that is too low would raise false alarms.
fn usual_rate(mut rollouts: Vec<Sample>, least: f64) -> Option<f64> {
    rollouts.retain(|it| it.sites > 0);
    // No one rollout makes a rate normal, so the one with most failures beyond the normal never counts.
    let excess = |at: &usize| f64::from(rollouts[*at].failed) - rollouts[*at].expected;
    rollouts.swap_remove((0..rollouts.len()).max_by(|one, other| excess(one).total_cmp(&excess(other)))?);

    let rate = |it: &Sample| f64::from(it.failed) / f64::from(it.sites);
    rollouts.sort_unstable_by(|one, other| rate(one).total_cmp(&rate(other)));
    let (all, mut so_far) = (rollouts.iter().map(|it| it.sites).sum::<u32>(), 0);
    let median = rollouts.iter().find(|it| {
        so_far += it.sites;
        2 * so_far >= all
    });
    let median = rate(median?).min(WORST_NORMAL).max(least);
    rollouts.retain(|it| Sample { expected: median * f64::from(it.sites), ..*it }.log_ratio() < UNUSUAL);

    let sum = |part: fn(&Sample) -> u32| f64::from(rollouts.iter().map(part).sum::<u32>());
    let (results, failed) = (sum(|it| it.sites), sum(|it| it.failed));
    (results >= FEWEST_RESULTS && failed <= WORST_NORMAL * results).then(|| (failed + failed.sqrt()) / results)
}
