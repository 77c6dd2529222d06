//! Chooses a few clusters that between them have as many of the fleet's label values as they can.

use std::collections::HashMap;

use itertools::Itertools;
use tranche_api::{FastHash, cluster::Cluster};

/// The places among `candidates` of up to `count` more clusters, beside those that are `taken` already.
///
/// Each adds the most values that are still lacking, and of equals the first goes. Once none adds any, every value
/// counts as lacking again.
pub fn choose(taken: &[&Cluster], candidates: &[&Cluster], count: usize) -> Vec<usize> {
    if count >= candidates.len() {
        return (0..candidates.len()).collect();
    }
    let mut ids = HashMap::<(&str, &str), usize, FastHash>::default();
    let mut values = Vec::new();
    for cluster in taken.iter().chain(candidates) {
        let id = |label| {
            let next = ids.len();
            *ids.entry(label).or_insert(next)
        };
        values.push(cluster.labels_and_claims().map(id).collect_vec());
    }
    // A name or a serial number says nothing of any other cluster.
    let values_of_key = ids.keys().map(|(key, _)| *key).counts();
    let mut is_telling = vec![false; ids.len()];
    ids.iter().for_each(|((key, _), id)| is_telling[*id] = values_of_key[key] * 5 <= values.len() * 4);

    let (taken, candidates) = values.split_at(taken.len());
    let mut is_lacking = is_telling.clone();
    taken.iter().flatten().for_each(|id| is_lacking[*id] = false);
    let (mut left, mut chosen) = ((0..candidates.len()).collect_vec(), vec![]);
    while chosen.len() < count {
        let gain = |place: &usize| candidates[*place].iter().filter(|id| is_lacking[**id]).count();
        let Some((at, best)) = left.iter().map(gain).enumerate().rev().max_by_key(|(_, gain)| *gain) else { break };
        if best == 0 && is_lacking != is_telling {
            is_lacking.clone_from(&is_telling);
            continue;
        }
        let place = left.remove(at);
        candidates[place].iter().for_each(|id| is_lacking[*id] = false);
        chosen.push(place);
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Twenty clusters in one region with one card, but for a few.
    fn fleet() -> Vec<Cluster> {
        let cluster = |index: usize| {
            let (region, nic) = (if index == 7 { "north" } else { "east" }, if index >= 18 { "e810" } else { "x710" });
            let labels = [("name", &*format!("site-{index}")), ("region", region), ("nic", nic)];
            Cluster { labels: labels.map(|(key, value)| (key.into(), value.into())).into(), ..Cluster::default() }
        };
        (0..20).map(cluster).collect()
    }

    #[test]
    fn rare_values_are_chosen_before_a_common_one_comes_twice() {
        assert_eq!(choose(&[], &fleet().iter().collect_vec(), 3), [0, 7, 18]);
    }

    #[test]
    fn what_is_taken_counts_and_a_second_round_follows_the_first() {
        let fleet = fleet();
        let (taken, candidates) = ([&fleet[0], &fleet[7]], fleet[8..].iter().collect_vec());
        assert_eq!(choose(&taken, &candidates, 3), [10, 0, 11]);
    }
}
