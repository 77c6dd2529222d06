//! How many sites had each label at the start, by which a label that the rollout changes is told.
//!
//! The host gives labels as they are now. If a site's label changes when it completes, as its version does, then only
//! failed sites are left with the old value, and it looks like the cause. The plugin's state is too small for every
//! site's labels. So it has the count of each label's commonest value, and of several versions:
//!
//! - A label whose count follows the completions is passed over.
//! - The sites that have left a version are counted for it, as not having failed.

use std::collections::BTreeMap;

use crate::{
    hash::hash,
    labels::{Label, Value},
    sites::{Site, Standing},
};

/// A number is written with these digits, six bits to each.
const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
/// The digits of an entry, of which the last three are its count and the others a hash of its label and value.
const WIDTH: usize = 7;
const COUNT_BITS: u32 = 18;
/// As many as fit the default `limits.stateBytes`.
const MOST_ENTRIES: usize = 256 / WIDTH;
/// The entry that has the size of the plan.
const PLANNED: u32 = 0;

/// The counts, by a hash of the label and its value.
#[derive(Debug, PartialEq, Eq)]
pub struct Census(BTreeMap<u32, u32>);

fn id(label: &Label, value: &Value) -> u32 {
    (hash(&format!("{}={}", label.key, value.text)) >> 8).max(PLANNED + 1)
}

impl Census {
    /// Counts the labels that are to be followed.
    pub fn take(labels: &[Label], planned: usize) -> Census {
        let commonest = labels.iter().map(|label| (label, &label.values[0]));
        let versions = labels.iter().filter(|label| label.is_version());
        let others = versions.flat_map(|label| label.values[1..].iter().map(move |value| (label, value)));
        let counts = commonest.chain(others).map(|(label, value)| (id(label, value), value.sites.len() as u32));
        Census([(PLANNED, planned as u32)].into_iter().chain(counts).take(MOST_ENTRIES).collect())
    }

    /// The text to keep.
    pub fn encode(&self) -> String {
        let entry =
            |(id, count): (&u32, &u32)| u64::from(*id) << COUNT_BITS | u64::from(*count).min((1 << COUNT_BITS) - 1);
        let digits = |entry: u64| (0..WIDTH).rev().map(move |at| char::from(DIGITS[(entry >> (6 * at)) as usize % 64]));
        self.0.iter().map(entry).flat_map(digits).collect()
    }

    /// `None` if the text is not one that [`Census::encode`] gives.
    pub fn decode(text: &str) -> Option<Census> {
        let digit = |byte: &u8| DIGITS.iter().position(|it| it == byte);
        let entry = |digits: &[u8]| {
            let entry = digits.iter().try_fold(0, |entry, byte| Some(entry << 6 | digit(byte)? as u64))?;
            (digits.len() == WIDTH).then_some(((entry >> COUNT_BITS) as u32, (entry % (1 << COUNT_BITS)) as u32))
        };
        let counts: BTreeMap<u32, u32> = text.as_bytes().chunks(WIDTH).map(entry).collect::<Option<_>>()?;
        counts.contains_key(&PLANNED).then_some(Census(counts))
    }

    /// Those of the present labels that were counted and can still be followed, and the keys of those that have changed.
    pub fn follow(&self, labels: Vec<Label>, sites: &[Site]) -> (Vec<Label>, Vec<String>) {
        let count = |standing| sites.iter().filter(|site| site.standing == standing).count();
        let planned = self.0.get(&PLANNED).map_or(1, |planned| (*planned as usize).max(1));
        // Sites join the plan and leave the hub, and a few may be labelled anew by hand.
        let allowance = planned.abs_diff(sites.len() - count(Standing::Unplanned)) + count(Standing::Withdrawn) + 2;
        let completed = count(Standing::Complete);

        let (mut followed, mut changed) = (vec![], vec![]);
        for label in labels {
            let counted = |value: &Value| Some((*self.0.get(&id(&label, value))? as usize, value.sites.len()));
            let Some((before, now)) = label.values.iter().find_map(counted) else { continue };
            if label.is_version() {
                followed.push(self.with_former_sites(label, sites, allowance));
            } else if before.abs_diff(now)
                > allowance + completed * before.min(planned.saturating_sub(before)) / planned / 2
            {
                changed.push(label.key);
            } else {
                followed.push(label);
            }
        }
        (followed, changed)
    }

    /// A started site with a version that has gained sites may have come from any other, so it counts for none.
    fn with_former_sites(&self, mut label: Label, sites: &[Site], allowance: usize) -> Label {
        for mut value in std::mem::take(&mut label.values) {
            let before = self.0.get(&id(&label, &value)).copied();
            if before.is_none_or(|before| value.sites.len() > before as usize + allowance) {
                label.changed.extend(value.sites.extract_if(.., |at| sites[*at as usize].started_at.is_some()));
            }
            if let Some(before) = before {
                label.values.push(Value { former_sites: before.saturating_sub(value.sites.len() as u32), ..value });
            }
        }
        label
    }
}
