//! Holds the state diagrams of `docs/architecture.md` to the transitions in the code.

use std::collections::BTreeSet;

use itertools::{Itertools, iproduct};
use strum::EnumCount;
use tranche_api::Time;

use super::{
    cluster::{ClusterState, EndRecord, Position, SiteStatus, Skip, Transition},
    phase::{Phase, PhaseChange},
};
use crate::hook::Outcome;

/// The arrows of the diagram that follows a heading, each as `From --> To: Label`.
fn drawn(heading: &str) -> BTreeSet<String> {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/architecture.md")).unwrap();
    let lines = page.lines().skip_while(|line| *line != heading).take_while(|line| *line != "```");
    lines.filter(|line| line.contains("-->") && !line.contains("[*]")).map(|line| line.trim().into()).collect()
}

/// The same for a machine, given one sample of each of its states and of each of its changes.
fn arrows<S, C>(states: &[S], changes: &[C], next: impl Fn(&S, &C) -> Option<S>) -> BTreeSet<String>
where
    S: EnumCount + Clone + Into<&'static str>,
    C: EnumCount + Clone + Into<&'static str>,
{
    assert_eq!(states.iter().cloned().map_into::<&str>().unique().count(), S::COUNT, "a state has no sample");
    assert_eq!(changes.iter().cloned().map_into::<&str>().unique().count(), C::COUNT, "a change has no sample");
    let arrow = |(from, change): (&S, &C)| {
        Some(format!("{} --> {}: {}", from.clone().into(), next(from, change)?.into(), change.clone().into()))
    };
    iproduct!(states, changes).filter_map(arrow).collect()
}

#[test]
fn the_diagram_of_a_rollout_has_exactly_its_transitions() {
    let failed = Outcome::Failed;
    let phases = [Phase::Pending, Phase::Progressing, Phase::Finalizing(failed), Phase::Finished(failed)];
    let changes = [PhaseChange::Start, PhaseChange::End(failed), PhaseChange::Finish, PhaseChange::Retry];
    assert_eq!(drawn("## A rollout's phases"), arrows(&phases, &changes, |phase, change| phase.next(*change)));
}

#[test]
fn the_diagram_of_a_cluster_has_exactly_its_transitions() {
    let (at, skip) = (Time::UNIX_EPOCH, Skip { status: SiteStatus::NeverStarted, reason: "".into() });
    let states = [
        ClusterState::Pending,
        ClusterState::Skipped(skip.clone()),
        ClusterState::InFlight(Position::default()),
        ClusterState::TimedOut(EndRecord::new(Outcome::TimedOut).into(), None),
        ClusterState::Completed(EndRecord::new(Outcome::Complete).into()),
        ClusterState::Failed(EndRecord::new(Outcome::Failed).into()),
    ];
    let transitions = [
        Transition::Skip(skip),
        Transition::Admit(at),
        Transition::Revoke,
        Transition::Advance(Position::default()),
        Transition::Complete { at, text: None },
        Transition::TimeOut { at, policy: None, work: None },
        Transition::Fail { at, outcome: Outcome::Failed, reason: "why".into(), work: None },
        Transition::Soak(None),
        Transition::Requeue,
        Transition::RefuseRecovery("why".into()),
        Transition::FailClosing { reason: "why".into(), work: None },
    ];
    assert_eq!(drawn("## A cluster's states"), arrows(&states, &transitions, |state, it| state.next(it.clone())));
}
