//! What operators are told.

use tranche_sdk::Condition;

use crate::{
    evidence::Sample,
    findings::Finding,
    hash::hash,
    judgement::Judgement,
    sites::{Site, Standing},
    slices::{FLEET, MOST_PAIRED, SliceId, Slices},
};

/// How much of a selector goes into a stage's name, which with its hash must be a legal name of an annotation.
const STAGE_LENGTH: usize = 48;

/// How many labels a message names.
const LISTED: usize = 8;

/// The stage whose approval releases a slice: `nic-e810-5f1c`.
pub fn stage(selector: &str) -> String {
    let terms = selector.split(',').map(|term| term.rsplit('/').next().unwrap_or(term));
    let words = terms.flat_map(|term| term.split(|it: char| !it.is_ascii_alphanumeric())).filter(|it| !it.is_empty());
    let mut name = words.collect::<Vec<_>>().join("-");
    name.truncate(STAGE_LENGTH);
    format!("{}-{:04x}", name.trim_end_matches('-'), hash(selector) >> 16)
}

/// The phrase by which `tranche approve` and `explain` know a stage.
pub fn awaiting(selector: &str) -> String {
    format!("Stage {} is waiting for approval", stage(selector))
}

pub fn evidence(selector: &str, Finding { own, others, .. }: &Finding) -> String {
    format!(
        "{} of {} with {selector} failed, against {} of {} others",
        own.failed, own.sites, others.failed, others.sites
    )
}

pub fn failing(results: &Sample) -> String {
    let Sample { sites, failed, expected } = results;
    let normal = 100.0 * expected / f64::from((*sites).max(1));
    format!("{failed} of {sites} sites failed, where up to {normal:.0}% is normal, and no label sets them apart")
}

pub fn ramping(slices: &Slices, slice: SliceId) -> String {
    match slice {
        FLEET => "the sites in flight have yet to prove sound".into(),
        _ => format!("the sites in flight with {} have yet to prove sound", slices.selector(slice)),
    }
}

/// What a report tells of, beside the judgement.
pub struct Account<'a> {
    pub sites: &'a [Site],
    pub slices: &'a Slices,
    pub released: &'a [SliceId],
    /// How many useful labels there was no room for.
    pub left_out: usize,
}

impl Account<'_> {
    /// The condition `Sound`, and `Approved` while a held slice has sites that could start.
    pub fn conditions(&self, judgement: &Judgement) -> Vec<Condition> {
        let (mut sentences, mut approved) = (Vec::from_iter(judgement.failing.iter().map(failing)), None);
        for finding in &judgement.held {
            let (selector, waiting) = (self.slices.selector(finding.slice), self.waiting(finding.slice));
            sentences.push(evidence(&selector, finding));
            if waiting > 0 {
                sentences.push(format!("Sites like them that are held: {waiting}"));
                approved.get_or_insert_with(|| {
                    let message = format!(
                        "{}. Approve it to start the held sites with {selector}, or skip them, or cancel",
                        awaiting(&selector)
                    );
                    condition("Approved", false, "WaitingForApproval", message)
                });
            }
        }
        let reason = match (&judgement.failing, judgement.held.is_empty(), self.released.is_empty()) {
            (Some(_), ..) => "ReleaseFails",
            (None, false, _) => "SliceFails",
            (None, true, false) => "SliceReleased",
            (None, true, true) => "NoRegression",
        };
        if sentences.is_empty() {
            sentences.push("No kind of site that is tested fails more than is normal".into());
        }
        let released = self.released.iter().map(|slice| self.slices.selector(*slice));
        sentences
            .extend(released.map(|selector| format!("The sites with {selector} were released, and are not tested")));
        sentences.extend(self.labels());
        let sound = condition("Sound", reason == "NoRegression", reason, sentences.join(". "));
        [sound].into_iter().chain(approved).collect()
    }

    fn waiting(&self, slice: SliceId) -> usize {
        let waiting = self.sites.iter().enumerate().filter(|(_, site)| site.standing == Standing::Waiting);
        waiting.filter(|(site, _)| self.slices.has(slice, *site)).count()
    }

    fn labels(&self) -> Vec<String> {
        let keys = Vec::from_iter(self.slices.labels().iter().map(|label| label.key.clone()));
        let mut sentences = vec![match keys.len() {
            0 => "No label divides the sites, so they are tested only as a whole".into(),
            1..=MOST_PAIRED => format!("Labels tested: {}", some_of(&keys)),
            _ => format!("Labels tested, the first {MOST_PAIRED} also in pairs: {}", some_of(&keys)),
        }];
        if self.left_out > 0 {
            sentences.push(format!("Labels left out: {}; name those that matter in the setting labels", self.left_out));
        }
        sentences
    }
}

fn some_of(keys: &[String]) -> String {
    let more = keys.len().saturating_sub(LISTED);
    keys[..keys.len() - more].join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

fn condition(type_: &str, status: bool, reason: &str, message: String) -> Condition {
    Condition { type_: type_.into(), status: Some(status), reason: reason.into(), message }
}
