//! How often each site may fail with a good release.

use tranche_sdk::results::Tally;

use crate::labels::Label;

/// The fewest earlier results from which a value's rate is learnt.
const FEWEST_RESULTS: f64 = 50.0;

/// A value that failed more often than this met a bad release, and nothing is learnt from that.
const WORST_NORMAL: f64 = 0.2;

/// For each site, the highest rate that any of its label values had in earlier rollouts, and at least `least`.
///
/// Each rate is taken one standard error high, since an estimate that is too low would raise false alarms.
pub fn rates(labels: &[Label], earlier: &[Tally], least: f64) -> Vec<f64> {
    let mut rates = vec![least; earlier.len()];
    // With no label, the whole fleet is the one kind of site.
    let everyone = labels.is_empty().then(|| Vec::from_iter(0..earlier.len() as u32));
    for sites in labels.iter().flat_map(|label| &label.values).map(|value| &value.sites).chain(&everyone) {
        let sum = |part: fn(&Tally) -> u32| sites.iter().map(|at| f64::from(part(&earlier[*at as usize]))).sum::<f64>();
        let failed = sum(|tally| tally.failed);
        let results = failed + sum(|tally| tally.complete);
        if results >= FEWEST_RESULTS && failed <= WORST_NORMAL * results {
            let rate = (failed + failed.sqrt()) / results;
            sites.iter().for_each(|at| rates[*at as usize] = rates[*at as usize].max(rate));
        }
    }
    rates
}
