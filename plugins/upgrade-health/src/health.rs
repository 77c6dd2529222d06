//! What is said of one site.

use std::fmt;

use crate::{
    objects::{Release, Update},
    text::line,
};

/// The most that is said of one site, in bytes.
const MAX_TEXT: usize = 280;

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Failing,
    Unknown,
    Slow,
    NotStarted,
    Progressing,
    Complete,
}

impl Verdict {
    pub fn words(self) -> &'static str {
        match self {
            Verdict::Failing => "failing",
            Verdict::Unknown => "unknown",
            Verdict::Slow => "slow",
            Verdict::NotStarted => "not started",
            Verdict::Progressing => "progressing",
            Verdict::Complete => "complete",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Health {
    pub verdict: Verdict,
    pub text: String,
    /// How long what the text tells of has lasted.
    pub minutes: u64,
    /// Whether the site was seen, and nothing is amiss there. A late operator is not amiss.
    pub is_sound: bool,
    /// What has yet to be seen of it, even if the verdict does without that.
    pub unseen: Option<String>,
    /// The update that it finished last, if no other is under way or asked for.
    pub rests_at: Option<Update>,
    /// The operators that are switched off on purpose, as `openshift-samples (Removed)`.
    pub switched_off: Vec<String>,
}

impl Health {
    pub fn new(verdict: Verdict, text: impl AsRef<str>) -> Health {
        let (text, is_sound) = (line(text.as_ref(), MAX_TEXT), verdict > Verdict::Unknown);
        Health { verdict, text, minutes: 0, is_sound, unseen: None, rests_at: None, switched_off: vec![] }
    }

    pub fn unknown(why: impl AsRef<str>) -> Health {
        Health::new(Verdict::Unknown, why)
    }

    /// Holds a site at rest against its target. No other site's target is looked up, since that costs hub reads.
    pub fn against(self, target: impl FnOnce() -> Result<Release, String>) -> Health {
        let Some(update) = &self.rests_at else { return self };
        let Health { verdict, text, .. } = match target() {
            Ok(target) if !target.is(update) => {
                Health::new(Verdict::NotStarted, format!("the target is {}, and it is {}", target.name(), self.text))
            }
            Ok(_) => Health::new(if self.is_sound { Verdict::Complete } else { Verdict::Progressing }, &self.text),
            Err(why) => Health::unknown(format!("{}; {why}", self.text)),
        };
        Health { verdict, text, is_sound: self.is_sound && verdict != Verdict::Unknown, ..self }
    }
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.verdict.words(), self.text)
    }
}
