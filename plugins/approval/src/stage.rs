//! The stages at which a rollout is held, and which of them it has reached.

use std::fmt;

use serde::Deserialize;
use tranche_sdk::Progress;

/// The JSON Schema of [`Settings`].
pub const SCHEMA: &str = r#"{
  "type": "object",
  "additionalProperties": false,
  "properties": {
    "afterCanaries": { "type": "boolean" },
    "betweenBatches": { "type": "boolean" },
    "percentages": { "type": "array", "uniqueItems": true, "items": { "type": "integer", "minimum": 1, "maximum": 99 } }
  }
}"#;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    pub after_canaries: bool,
    pub between_batches: bool,
    pub percentages: Vec<u32>,
}

/// A point that a rollout does not pass unapproved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Before the first batch that is no canary.
    Canaries,
    /// Before this batch, from 1.
    Batch(u32),
    /// Once this share of the plan has had its turn.
    Percent(u32),
}

impl Stage {
    /// The stage of exactly this name.
    pub fn named(name: &str) -> Option<Stage> {
        let stage = match name.split_once('-') {
            Some(("batch", number)) => Stage::Batch(number.parse().ok()?),
            Some(("percent", number)) => Stage::Percent(number.parse().ok()?),
            _ => Stage::Canaries,
        };
        (stage.to_string() == name).then_some(stage)
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Stage::Canaries => f.write_str("canaries"),
            Stage::Batch(number) => write!(f, "batch-{number}"),
            Stage::Percent(share) => write!(f, "percent-{share}"),
        }
    }
}

/// A rollout's plan, and how far it has come.
pub struct Course {
    pub progress: Progress,
    pub batch_sizes: Vec<u32>,
    pub canaries: u32,
    pub is_retry: bool,
    /// Whether some site has been given another turn in this attempt, as a canary is after an edit of a policy.
    pub has_repeats: bool,
}

impl Course {
    /// The sites that have ended, whether or not they started.
    pub fn ended(&self) -> u32 {
        self.progress.complete + self.progress.timed_out + self.progress.failed
    }

    /// The most sites that may have their turn before a percentage is approved.
    pub fn quota(&self, share: u32) -> u32 {
        u32::try_from(u64::from(self.progress.planned) * u64::from(share) / 100).unwrap_or(u32::MAX)
    }

    /// The stage that stands before the next batch.
    pub fn before_next_batch(&self, settings: &Settings) -> Option<Stage> {
        let Progress { batch, batches, .. } = self.progress;
        if batch >= batches || batch < self.canaries {
            None
        } else if batch == self.canaries && settings.after_canaries {
            Some(Stage::Canaries)
        } else {
            // A retry's plan is made of sites that may have been waiting for an approval.
            let opens_retry = self.is_retry && batch == self.canaries;
            (opens_retry || (batch > 0 && settings.between_batches)).then_some(Stage::Batch(batch + 1))
        }
    }

    /// Whether the rollout is at a stage, or past it.
    pub fn has_reached(&self, stage: Stage) -> bool {
        self.is_within(0, stage)
    }

    /// Whether it is, or may have been before a canary was given another turn. Canaries take those one at a time.
    pub fn may_have_reached(&self, stage: Stage) -> bool {
        self.is_within(self.has_repeats.into(), stage)
    }

    /// Whether no more than this many sites keep the rollout from a stage.
    fn is_within(&self, spare: u32, stage: Stage) -> bool {
        self.progress.started
            && match stage {
                Stage::Canaries => self.is_through(self.canaries, spare),
                Stage::Batch(number) => self.is_through(number.saturating_sub(1), spare),
                Stage::Percent(share) => self.ended() + self.progress.in_flight + spare >= self.quota(share),
            }
    }

    /// Whether this many batches are over, but for the spare sites.
    fn is_through(&self, batches: u32, spare: u32) -> bool {
        let Progress { batch, in_flight, .. } = self.progress;
        let sites = || self.batch_sizes.iter().take(batches as usize).sum();
        batch > batches || (batch == batches && in_flight <= spare && self.ended() + spare >= sites())
    }
}
