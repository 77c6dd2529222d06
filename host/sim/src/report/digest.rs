//! Shortens a timeline to what an operator skims.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::timeline::{Entry, Importance};

/// How often a step may come between two milestones before it is folded into one entry.
const MOST_REPEATS: usize = 5;

/// The timeline without its details, and with each step that keeps coming folded into its first entry.
pub fn digest(timeline: &[Entry]) -> Vec<Entry> {
    // The rollouts whose plugins have not spoken since their last milestone.
    let mut unreported = HashSet::new();
    let kept = timeline.iter().filter(|entry| match entry.importance {
        Importance::Milestone => {
            unreported.insert(&entry.rollout);
            true
        }
        Importance::Step | Importance::Update if entry.event == "plugin-condition" => {
            unreported.remove(&entry.rollout) || entry.importance == Importance::Step
        }
        importance => importance == Importance::Step,
    });
    let kept = kept.collect_vec();
    kept.split_inclusive(|entry| entry.importance == Importance::Milestone).flat_map(fold).collect()
}

fn fold(stretch: &[&Entry]) -> Vec<Entry> {
    let repeats = stretch.iter().counts_by(|entry| entry.subject());
    let mut positions = HashMap::new();
    let mut folded: Vec<Entry> = vec![];
    for &entry in stretch {
        let subject = entry.subject();
        let times = repeats[&subject];
        let is_folded = times > MOST_REPEATS;
        let position = if is_folded { *positions.entry(subject).or_insert(folded.len()) } else { folded.len() };
        match folded.get_mut(position) {
            Some(first) => {
                first.until = entry.at;
                first.clusters.extend_from_slice(&entry.clusters);
            }
            None if is_folded && entry.event == "request" => {
                folded.push(Entry { text: format!("{} ({times} times)", entry.text), ..entry.clone() });
            }
            None => folded.push(entry.clone()),
        }
    }
    folded
}
