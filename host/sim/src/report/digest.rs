//! Shortens a timeline to what an operator skims.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::timeline::{Entry, Rank};

/// How often a step may come between two milestones before it is folded into one entry.
const MOST_REPEATS: usize = 5;

/// The timeline without its details, and with each step that keeps coming folded into its first entry.
pub fn digest(timeline: &[Entry]) -> Vec<Entry> {
    let milestones = timeline.iter().filter(|entry| entry.rank == Rank::Milestone);
    let milestones: HashSet<_> = milestones.map(|entry| (entry.at, &entry.rollout)).collect();
    // Of a plugin's updates, keep those that stand at the end of a second with a milestone.
    let topic = |entry: &Entry| (entry.at, entry.rollout.clone(), entry.text.split(':').next().map(str::to_owned));
    let updates = timeline.iter().enumerate().filter(|(_, entry)| entry.event == "plugin-condition");
    let latest: HashMap<_, _> = updates.map(|(position, entry)| (topic(entry), position)).collect();
    let kept = timeline.iter().enumerate().filter(|(position, entry)| match entry.rank {
        Rank::Detail => false,
        Rank::Update => milestones.contains(&(entry.at, &entry.rollout)) && latest[&topic(entry)] == *position,
        Rank::Step | Rank::Milestone => true,
    });
    let kept = kept.map(|(_, entry)| entry).collect_vec();
    kept.split_inclusive(|entry| entry.rank == Rank::Milestone).flat_map(fold).collect()
}

fn fold(stretch: &[&Entry]) -> Vec<Entry> {
    let repeats = stretch.iter().counts_by(|entry| entry.subject());
    let mut positions = HashMap::new();
    let mut folded: Vec<Entry> = vec![];
    for &entry in stretch {
        let subject = entry.subject();
        let position = if repeats[&subject] > MOST_REPEATS {
            *positions.entry(subject).or_insert(folded.len())
        } else {
            folded.len()
        };
        match folded.get_mut(position) {
            Some(first) => {
                first.until = entry.at;
                first.clusters.extend_from_slice(&entry.clusters);
            }
            None => folded.push(entry.clone()),
        }
    }
    folded
}
