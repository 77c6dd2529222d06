//! Puts operators' commands, re-applied manifests and holds into words.

use tranche_api::{Key, Kind};

use super::timeline::{Entry, Importance, Tone};
use crate::{
    text::some,
    world::{Action, Answer, Command, TraceEntry, TraceEvent},
};

pub(super) fn command(command: &Command, answer: &Answer) -> Entry {
    let (event, tone, text) = match answer {
        Answer::Written => ("command", Tone::Plain, format!("an operator ran `{command}`")),
        Answer::Unchanged => ("command", Tone::Plain, format!("an operator ran `{command}`, which changed nothing")),
        Answer::Refused(why) => ("refused", Tone::Bad, refusal(command, why)),
    };
    let entry = Entry::new(event, Importance::Milestone, text).with_tone(tone);
    if let Action::Rollout(key, _) = &command.action { entry.of(key) } else { entry }
}

/// A warning for each command that was refused, since the run then is not the one that the scenario meant.
pub(super) fn refusals(trace: &[TraceEntry]) -> impl Iterator<Item = String> {
    trace.iter().filter_map(|TraceEntry { at, what }| match what {
        TraceEvent::Steered { command, answer: Answer::Refused(why) } => {
            Some(format!("at {}, {}", super::elapsed(at.num_seconds()), refusal(command, why)))
        }
        _ => None,
    })
}

fn refusal(command: &Command, why: &str) -> String {
    format!("`{command}` was refused: {why}")
}

pub(super) fn reapply(restored: &[(Kind, Key)]) -> Entry {
    let restored = some(restored.iter().map(|(kind, key)| format!("{kind} {key}")));
    let effect = if restored.is_empty() { "changed nothing".into() } else { format!("put back {restored}") };
    Entry::new("reapplied", Importance::Milestone, format!("the manifests were applied again, which {effect}"))
}

/// The condition that comes with a hold gives its cause in full.
pub(super) fn hold(reason: &str, holds: bool) -> Entry {
    match holds {
        true => Entry::new("held", Importance::Milestone, format!("held: {reason}")).with_tone(Tone::Warning),
        false => Entry::new("released", Importance::Milestone, format!("no longer held: {reason}")),
    }
}
