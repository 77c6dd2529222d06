//! Prints what a steering command did, would do, or was refused for.

use std::{fmt, process::ExitCode};

use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::{Address, Key, Kind, Name, steering::Verb};
use tranche_core::operator::{Command, Decision, Note, Refused, Summary};
use tranche_sim::text::{count, some};

use super::writes::Options;
use crate::show::{self, printable};

/// What the hub is called where a rollout would be named.
pub const HUB: &str = "the hub";

/// A command that its subject's state, or its own input, rules out.
#[derive(Debug)]
pub struct Refusal {
    text: String,
    is_bad_input: bool,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Refusal {}

pub fn refuse(subject: &str, refused: &Refused, remedy: Option<String>) -> anyhow::Error {
    let remedy = remedy.map(|text| format!(": {text}")).unwrap_or_default();
    Refusal { text: format!("{subject} {refused}{remedy}"), is_bad_input: refused.is_bad_input() }.into()
}

/// Prints a refusal, and gives the exit status. Any other error is passed on.
pub fn exit_code(printed: anyhow::Result<()>) -> anyhow::Result<ExitCode> {
    let Err(error) = printed else { return Ok(ExitCode::SUCCESS) };
    let Refusal { text, is_bad_input } = error.downcast()?;
    anstream::eprintln!("error: {}", printable(&text));
    Ok(if is_bad_input { ExitCode::from(2) } else { ExitCode::FAILURE })
}

/// What has become of a rollout or a campaign, as a participle and what follows from that.
pub fn done_to_any(command: &Command, decision: &Decision) -> String {
    let spec = decision.request.as_ref().map(|request| request.spec.clone()).unwrap_or_default();
    match command {
        Command::Pause => "paused: sites in flight finish, and no other starts".into(),
        Command::Resume => "resumed".into(),
        Command::Cancel => "cancelled: enforcement is withdrawn".into(),
        Command::Retry { .. } => "retried, on the sites that did not complete".into(),
        Command::Skip { .. } => "left to go on without the skipped sites".into(),
        Command::Approve { .. } => format!("approved at stage {}, by {}", spec.stage, spec.by),
    }
}

/// A command that was accepted.
pub struct Outcome {
    pub verb: Verb,
    /// What it is about; nothing if that is the hub.
    pub subject: Option<Address>,
    /// The rollout as it was before, if the command named one.
    pub rollout: Option<Summary>,
    pub decision: Decision,
    /// The name of the request, if one was created.
    pub name: Option<Name>,
    /// What has become of the subject, as it reads after "would be".
    pub done: String,
    pub warnings: Vec<String>,
}

impl Outcome {
    pub fn print(&self, options: &Options) -> anyhow::Result<()> {
        options.output.print(&self.data(options.dry_run), || self.text(options.dry_run))?;
        self.warn();
        Ok(())
    }

    pub fn warn(&self) {
        self.warnings.iter().for_each(|text| show::warn(text));
    }

    pub fn data(&self, dry_run: bool) -> Value {
        let Decision { request, patch, sites, withdrawn, released, held, notes } = &self.decision;
        let mut request = request.as_ref().map(|request| request.manifest());
        request.iter_mut().zip(&self.name).for_each(|(request, name)| request["metadata"]["name"] = json!(name));
        let keys =
            |all: &[Key]| all.iter().map(|it| json!({ "namespace": it.namespace, "name": it.name })).collect_vec();
        let notes = notes.iter().map(|note| self.words(note)).collect_vec();
        json!({
            "verb": self.verb,
            "namespace": self.subject.as_ref().map(|(_, key)| &key.namespace),
            "name": self.subject.as_ref().map(|(_, key)| &key.name),
            "dryRun": dry_run,
            "request": request,
            "patch": patch,
            "sites": sites,
            "withdrawn": withdrawn,
            "released": keys(released),
            "held": keys(held),
            "notes": notes,
            "warnings": self.warnings,
        })
    }

    pub fn text(&self, dry_run: bool) -> String {
        let lists = self
            .lists()
            .map(|(heading, names)| format!("{heading}: {}", if dry_run { names.join(", ") } else { some(&names) }));
        let details = lists.chain(self.notes(dry_run)).map(|line| format!("  {line}"));
        std::iter::once(self.headline(dry_run)).chain(details).map(|line| printable(&line)).join("\n")
    }

    pub fn headline(&self, dry_run: bool) -> String {
        let subject = match &self.subject {
            Some((Kind::Campaign, key)) => format!("campaign {key}"),
            Some((_, key)) => key.to_string(),
            None => HUB.into(),
        };
        match (&self.decision.request, dry_run) {
            (None, _) => format!("{subject} is unchanged: there is nothing to {}", self.verb.name()),
            (Some(_), true) => format!("{subject} would be {}", self.done),
            (Some(_), false) if self.subject.is_none() => format!("{subject} is {}", self.done),
            (Some(_), false) => format!("{subject} {}", self.done),
        }
    }

    /// The sites and rollouts that it touches, each list with its heading.
    pub fn lists(&self) -> impl Iterator<Item = (String, Vec<String>)> {
        let Decision { sites, withdrawn, released, held, .. } = &self.decision;
        let is_stop = matches!(self.verb, Verb::Pause | Verb::Cancel | Verb::Skip | Verb::Freeze);
        let lists = [
            ("site", "withdrawn", withdrawn.iter().map(Name::to_string).collect_vec()),
            (
                "site",
                if is_stop { "kept from starting" } else { "free to start in turn" },
                sites.iter().filter(|site| !withdrawn.contains(site)).map(Name::to_string).collect(),
            ),
            ("rollout", "released", released.iter().map(Key::to_string).collect()),
            ("rollout", "held", held.iter().map(Key::to_string).collect()),
        ];
        let lists = lists.into_iter().filter(|(.., names)| !names.is_empty());
        lists.map(|(noun, what, names)| (format!("{} {what}", count(names.len(), noun)), names))
    }

    pub fn notes(&self, dry_run: bool) -> impl Iterator<Item = String> {
        let (Decision { patch, notes, .. }, was) = (&self.decision, if dry_run { "would be" } else { "was" });
        let patched = patch.iter().map(move |it| format!("It {was} patched with {it}"));
        patched.chain(notes.iter().map(|note| self.words(note)))
    }

    fn words(&self, note: &Note) -> String {
        match note {
            Note::Releases(hold) => format!("This releases its hold, which has the reason {}", hold.name()),
            Note::StillHeld(hold) => {
                let remedy = self.rollout.iter().map(|it| it.remedy_for(*hold, show::program())).join("");
                format!("It is still held with the reason {}, which a resume does not release. {remedy}", hold.name())
            }
            Note::ReleasesCampaign(hold) => format!("This releases its hold, which has the reason {}", hold.name()),
            Note::CampaignStillHeld(hold) => {
                format!("It is still held with the reason {}, which a resume here does not release", hold.name())
            }
            Note::StillPaused => "It is paused or disabled, and goes on once it is resumed".into(),
            Note::Untouched(sites) => format!("Not touched, since they have ended or are skipped: {}", some(sites)),
            Note::NamesUnchecked => {
                "Only the other hubs know the names: see that they count these sites as skipped".into()
            }
            Note::OtherFreezes(number) => format!("Still in force: {}", count(*number, "other freeze")),
        }
    }
}
